"""Turns the rules that a topic's findings now support into changes to its skill.

A topic has at most one changeset in the review queue. New findings replace it with one that holds them too.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from afterwit.learning.topics import keywords, skill_description, skill_name
from afterwit.models import ChangeSource, ChangeStatus, OpType, Risk
from afterwit.service.core import Core
from afterwit.service.skills import changes
from afterwit.service.skills.ops import (
    key_of,
    ops_between,
    risk_of,
    text_key,
    with_fresh_sources,
    with_sources_of,
)
from afterwit.store import changesets, skills, topics
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.records import Op, StoredRule
from afterwit.store.skills import StoredSkill
from afterwit.store.topics import Topic

_MAX_LEARNED_RULES = 60
_COUNTED_AS = {OpType.add: "rules_added", OpType.update: "rules_reworded", OpType.remove: "rules_removed"}


def rules_in_hand(skill: StoredSkill | None, waiting: StoredChangeset | None) -> dict[str, StoredRule]:
    proposed = (op.rule for op in waiting.ops if op.rule) if waiting else ()
    return {rule.id: rule for rule in (*(skill.rules if skill else ()), *proposed)}


def propose_rules(
    core: Core,
    tx: Tx,
    agent_id: str,
    topic: Topic,
    skill: StoredSkill | None,
    waiting: StoredChangeset | None,
    supported: Sequence[StoredRule],
    revision: int,
) -> Counter[str]:
    due = _admitted(supported, skill.dismissed if skill else ())
    if skill and skill.agent_id == agent_id:
        _refresh_sources(tx, skill, due, revision)
    ops = [_explained(op, supported) for op in ops_between(skill.rules if skill else (), due)]
    if not (ops or waiting):
        return Counter()
    proposer = _Proposer(core, tx, agent_id, topic, skill, due, revision)
    withdrawn = [op for op in ops if op.old and op.old.id not in {r.id for r in supported} and not op.rule]
    made = [proposer.withdraw(withdrawn)] if withdrawn else []
    made += proposer.submit([op for op in ops if op not in withdrawn], waiting)
    applied = (op.type for each in made if each.status == ChangeStatus.applied for op in each.ops)
    counts = Counter(_COUNTED_AS[op_type] for op_type in applied if op_type in _COUNTED_AS)
    return counts + Counter(f"changes_{each.status}" for each in made if each.status != ChangeStatus.applied)


class _Proposer:
    def __init__(
        self,
        core: Core,
        tx: Tx,
        agent_id: str,
        topic: Topic,
        skill: StoredSkill | None,
        due: Sequence[StoredRule],
        revision: int,
    ) -> None:
        self._core, self._tx, self._revision = core, tx, revision
        self._agent_id, self._topic, self._skill = agent_id, topic, skill
        self._examples = [example for example, _ in topics.newest_examples(tx, topic.id)]
        self._words = keywords(self._examples, [rule.content for rule in due])
        self._name = skill.name if skill else self._new_name()

    def withdraw(self, ops: Sequence[Op]) -> StoredChangeset:
        """A rule whose evidence is gone goes too, whatever the policy. No unreviewed word comes in with that."""
        words = self._words
        if self._skill and self._core.policy.reviews_everything(self._tx, self._agent_id):
            approved = re.split(r"[\s,.]+", self._skill.description)
            words = [word for word in words if word in approved]
        return changes.apply(self._core, self._tx, self._draft(ops, words), self._revision)

    def _draft(self, ops: Sequence[Op], words: Sequence[str]) -> StoredChangeset:
        description, skill = skill_description(self._topic.tool, words), self._skill
        if skill is None:
            ops = [Op(OpType.create_skill, description=description), *ops]
        elif skill.topic_id and description != skill.description and risk_of(ops) == Risk.low:
            ops = [*ops, Op(OpType.set_description, description=description, follows_evidence=True)]
        runs = sorted({source for op in ops if op.rule for source in op.rule.sources}, reverse=True)
        rationale = (
            f"Learned from {len(runs)} run{'s' * (len(runs) != 1)}." if runs else "Follows the evidence."
        )
        draft = StoredChangeset(
            self._agent_id, self._name, tuple(ops), ChangeSource.reflection, rationale, runs, self._topic.id
        )
        return changes.assessed(draft)

    def submit(self, ops: Sequence[Op], waiting: StoredChangeset | None) -> list[StoredChangeset]:
        """What needs no review is not held up by what does, nor an addition by a rewording's canary."""
        groups: dict[Risk | None, list[Op]] = {}
        for op in ops:
            alone = replace(self._draft([op], self._words), id=waiting.id if waiting else "")
            kept, rejected_before = changes.unsettled(self._tx, alone)
            if op in kept:
                is_held = changes.needs_review(
                    self._core, self._tx, replace(alone, rejected_before=rejected_before)
                )
                groups.setdefault(None if is_held else alone.risk, []).append(op)
        if waiting and _texts(waiting.ops) == _texts(groups.get(None, ())):
            fresh = self._draft(groups.pop(None, []), self._words)
            # The same edits, perhaps with more runs behind them.
            same = {key_of(op): op for op in fresh.ops}
            ops = tuple(same.get(key_of(op), op) for op in waiting.ops)
            changesets.put(
                self._tx, replace(waiting, ops=ops, episode_ids=fresh.episode_ids, rationale=fresh.rationale)
            )
        elif waiting:
            changesets.remove(self._tx, [waiting.id])
        drafts = (self._draft(group, self._words) for group in groups.values())
        return [
            made for each in drafts if (made := changes.submit(self._core, self._tx, each, self._revision))
        ]

    def _new_name(self) -> str:
        proposed = changesets.unapplied_names(self._tx, self._agent_id)
        taken = skills.names(self._tx, self._agent_id) | set(proposed.values())
        return proposed.get(self._topic.id) or skill_name(self._topic.tool, self._words, taken)


def _texts(ops: Sequence[Op]) -> set[tuple[str, str | None]]:
    return {(key_of(op), op.rule.content if op.rule else None) for op in ops if op.rule or op.old}


def _explained(op: Op, supported: Sequence[StoredRule]) -> Op:
    if op.old and op.rule and op.old.id == op.rule.id:
        return replace(op, reason="More runs showed which parts of it vary.", follows_evidence=True)
    if op.old and op.rule is None:
        is_supported = any(rule.id == op.old.id for rule in supported)
        reason = "Better attested rules take its place." if is_supported else "No run supports it any longer."
        return replace(op, reason=reason, follows_evidence=True)
    return op


def _refresh_sources(tx: Tx, skill: StoredSkill, due: Sequence[StoredRule], revision: int) -> None:
    """Sources are not in the document, so this makes no version. New ones make an aged skill active again."""
    rules = with_fresh_sources(skill.rules, due)
    if rules != skill.rules:
        status = skill.status if skill.is_retired else "active"
        skills.change(tx, skill.id, revision, rules=rules, status=status)


def _admitted(rules: Sequence[StoredRule], dismissed: Collection[str]) -> list[StoredRule]:
    """Without what a person took out or a later rule rewords, and with repeats as one rule that has their sources.

    Past the limit, the best attested stay.
    """
    out = {*dismissed, *(rule.replaces for rule in rules if rule.id not in dismissed)}
    kept = {rule.id: rule for rule in rules if not rule.pattern}
    by_text = {text_key(rule): rule.id for rule in kept.values()}
    for rule in rules:
        if rule.pattern and rule.id not in out:
            first = kept.setdefault(by_text.setdefault(text_key(rule), rule.id), rule)
            kept[first.id] = with_sources_of(first, rule)
    learned = sorted(
        (r for r in kept.values() if r.pattern), key=lambda r: (len(r.sources), max(r.sources)), reverse=True
    )
    for rule in learned[_MAX_LEARNED_RULES:]:
        del kept[rule.id]
    return [kept[rule.id] for rule in rules if rule.id in kept]
