"""Keeps an agent's skills tidy, with no model. Doing a step twice changes nothing more."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from afterwit.learning.curation import ARCHIVED_AFTER_DAYS, duplicate_key, is_harmful, status_by_use
from afterwit.learning.evolution import has_news, is_weak
from afterwit.models import ChangeSource, OpType, Section
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.skills import changes
from afterwit.service.skills.versions import LEARNING
from afterwit.store import agents, audit, curation, errands, evidence, scopes, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.curation import Tended
from afterwit.store.database import Tx
from afterwit.store.evidence import Tally
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import Status

_ASKED_AT_ONCE = 100
_RUNS_AS_EVIDENCE = 20
_UNORDERED = (Section.pitfalls, Section.heuristics)
"""Anywhere else, a person may have repeated a step on purpose."""


def ask_to_curate(core: Core, caller: Caller, agent_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        errands.ask(tx, errands.Kind.curate, agent_id)
        audit.note(tx, caller.actor, "agent.curate", agent_id)


def ask_for_due(core: Core) -> int:
    with core.database.across_tenants() as connection:
        due = curation.due(connection, _ASKED_AT_ONCE)
    for tenant_id, agent_id in due:
        with core.database.autocommit(tenant_id) as tx:
            errands.ask(tx, errands.Kind.curate, agent_id)
    return len(due)


def merge_duplicates(core: Core, tenant_id: str, agent_id: str) -> Counter[str]:
    with core.database.autocommit(tenant_id) as tx:
        found = [skill for skill in _editable(tx, agent_id) if _merges(skill.rules)]
    counts: Counter[str] = Counter()
    for each in found:
        with core.database.transaction(tenant_id) as tx:
            revision = scopes.advance_one(tx, ScopeKey(agent_id))
            if skill := skills.get(tx, each.id):
                ops, why = _merges(skill.rules), "These rules say the same."
                draft = StoredChangeset(agent_id, skill.name, ops, ChangeSource.curation, why)
                if made := changes.submit(core, tx, draft, revision):
                    counts[f"merges_{made.status}"] += 1
    return counts


def age_skills(core: Core, tenant_id: str, agent_id: str) -> Counter[str]:
    with core.database.autocommit(tenant_id) as tx:
        days = curation.working_days(tx, agent_id, ARCHIVED_AFTER_DAYS)
        if not days:
            return Counter()
        used = curation.last_uses(tx, agent_id, since=days[-1])
    counts: Counter[str] = Counter()
    with core.database.transaction(tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(agent_id))
        for skill in curation.tended(tx, agent_id):
            if skill.rules and (status := _status(tx, skill, used.get(skill.id), days)) != skill.status:
                skills.change(tx, skill.id, revision, status=status)
                audit.note(tx, LEARNING, "skill.aged", skill.id, agent_id=agent_id, status=status)
                counts[f"skills_{status}"] += 1
        if counts:
            agents.ask_for_pack(tx, agent_id)
    return counts


def nominate(core: Core, tenant_id: str, agent_id: str) -> Counter[str]:
    """The last step: it marks the agent as curated."""
    with core.database.autocommit(tenant_id) as tx:
        new = curation.labelled_since_curated(tx, agent_id)
        tallies = evidence.tally(tx, list({*new, *evidence.blamed_skills(tx, agent_id)}))
    counts: Counter[str] = Counter()
    with core.database.transaction(tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(agent_id))
        for skill in _editable(tx, agent_id):
            tally = tallies[skill.id]
            harmful = [r for r in skill.rules if is_harmful(tally.helped[r.id], tally.harmed[r.id])]
            if core.model is None:
                for rule in harmful:
                    if made := changes.submit(core, tx, _removal(tx, agent_id, skill, rule, tally), revision):
                        counts[f"removals_{made.status}"] += 1
            elif has_news(tally.labelled, new.get(skill.id, 0)) and (
                harmful or is_weak(tally.total_reward, tally.labelled)
            ):
                errands.ask(tx, errands.Kind.evolve, agent_id, skill.id)
                counts["skills_nominated"] += 1
        curation.note_curated(tx, agent_id)
    return counts


def _editable(tx: Tx, agent_id: str) -> list[Tended]:
    """An edit would bring an archived skill back."""
    return [each for each in curation.tended(tx, agent_id) if each.status != "archived" and not each.pinned]


def _merges(rules: Sequence[StoredRule]) -> tuple[Op, ...]:
    keepers: dict[tuple[str, ...], StoredRule] = {}
    ops = []
    for rule in sorted(rules, key=lambda rule: bool(rule.pattern)):  # A person's wording is the one to keep.
        keeper = keepers.setdefault(duplicate_key(rule.content), rule)
        if keeper is not rule and (rule.pattern or rule.section in _UNORDERED):
            ops.append(Op(OpType.remove, old=rule, merged_into=keeper.id, reason="A duplicate."))
    return tuple(ops)


def _status(tx: Tx, skill: Tended, used: datetime | None, days: Sequence[datetime]) -> Status:
    is_learned = skill.topic_id and all(rule.pattern for rule in skill.rules)
    if skill.pinned or not is_learned:
        return "active"
    touched = max(skill.updated_at, used or skill.updated_at)
    if status_by_use(touched, days) == "active":
        return "active"
    # A run that teaches a rule again makes no new version.
    taught = curation.last_of(tx, {source for rule in skill.rules for source in rule.sources})
    return status_by_use(max(touched, taught or touched), days)


def _removal(tx: Tx, agent_id: str, skill: Tended, rule: StoredRule, tally: Tally) -> StoredChangeset:
    why = f"It harmed {tally.harmed[rule.id]} runs and helped {tally.helped[rule.id]}."
    runs = curation.newest_labelled(tx, agent_id, skill.id, _RUNS_AS_EVIDENCE, harmed_by=rule.id)
    ops = (Op(OpType.remove, old=rule, reason=why),)
    return StoredChangeset(agent_id, skill.name, ops, ChangeSource.curation, why, list(runs))
