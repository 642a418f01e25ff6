"""Edits to a skill: finding them, weighing them and applying them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from afterwit.learning.digests import digest
from afterwit.learning.lessons import joined_sources
from afterwit.learning.safety import rule_findings, text_findings
from afterwit.learning.skill_document import SkillDocument, SkillDocumentError, compose, parse, revise
from afterwit.learning.words import normalized
from afterwit.models import OpType, Risk
from afterwit.service.errors import ConflictError
from afterwit.service.skills.versions import next_version
from afterwit.store.records import Op, StoredRule
from afterwit.store.skills import StoredSkill


def ops_between(before: Sequence[StoredRule], due: Sequence[StoredRule]) -> list[Op]:
    gone, ops = {rule.id: rule for rule in before}, []
    kept = {rule.id for rule in due}
    for rule in due:
        old = gone.pop(rule.id, None)
        if old is None and rule.replaces and rule.replaces not in kept:
            old = gone.pop(rule.replaces, None)
        if old is None or old.rule != rule.rule:
            ops.append(Op(OpType.update if old else OpType.add, rule, old))
    return ops + [Op(OpType.remove, old=rule) for rule in gone.values()]


def key_of(op: Op) -> str:
    """The same for the same edit, however often it is proposed."""
    old_id = op.old.id if op.old else ""
    new = (op.rule.content if op.rule.id == old_id else op.rule.id) if op.rule else op.description
    return digest(op.type, old_id, new or "")


def risk_of(ops: Iterable[Op]) -> Risk:
    risky = [op for op in ops if op.type not in (OpType.add, OpType.create_skill) and not op.follows_evidence]
    if any(op.type != OpType.update and not op.merged_into for op in risky):
        return Risk.high
    return Risk.medium if risky else Risk.low


def findings_of(ops: Iterable[Op]) -> list[str]:
    found = (rule_findings(op.rule.content) if op.rule else text_findings(op.description or "") for op in ops)
    return sorted({finding for each in found for finding in each})


def text_key(rule: StoredRule) -> str:
    return normalized(rule.content).rstrip(".")


def with_sources_of(rule: StoredRule, repeat: StoredRule) -> StoredRule:
    return replace(rule, sources=tuple(joined_sources(rule.sources, repeat.sources)))


def with_fresh_sources(rules: Iterable[StoredRule], fresh: Iterable[StoredRule]) -> tuple[StoredRule, ...]:
    """Each rule takes the sources of the fresh one with its id, if that has any."""
    sources = {rule.id: rule.sources for rule in fresh}
    return tuple(replace(rule, sources=sources.get(rule.id) or rule.sources) for rule in rules)


def apply_ops(skill: StoredSkill, ops: Iterable[Op]) -> StoredSkill:
    """The skill's next version, whatever else has changed in it. It raises if an edit's own rule has."""
    rules, replaced, description = {rule.id: rule for rule in skill.rules}, {}, skill.description
    for op in ops:
        if op.description and (op.type == OpType.set_description or not skill.version):
            description = op.description
        if op.old and _take_out(rules, op, op.old) and op.rule:
            replaced[op.rule.id] = op.old.id
            rules[op.rule.id] = op.rule
        elif op.rule:
            same = next((each for each in rules.values() if text_key(each) == text_key(op.rule)), None)
            rule = with_sources_of(same, op.rule) if same else op.rule
            rules[rule.id] = rule
    try:
        document = _written(skill, list(rules.values()), replaced, description)
    except SkillDocumentError as error:
        raise ConflictError(f"The change does not fit the skill's document: {error}.") from None
    return next_version(skill, document, list(rules.values()))


def _take_out(rules: dict[str, StoredRule], op: Op, old: StoredRule) -> bool:
    """False if the edit has already been made."""
    current = rules.get(old.id)
    if op.rule and op.rule.id in rules and rules[op.rule.id].rule == op.rule.rule:
        return False
    if current is None and op.rule is None:
        return False
    if current is None or current.content != old.content:
        raise ConflictError(
            f"Rule {old.id} was {'changed' if current else 'removed'} after this was proposed."
        )
    if op.merged_into:
        if (keeper := rules.get(op.merged_into)) is None:
            raise ConflictError(f"Rule {op.merged_into} was removed after this was proposed.")
        absorbed = (*keeper.absorbed, current.id, *current.absorbed)
        rules[keeper.id] = replace(with_sources_of(keeper, current), absorbed=absorbed)
    del rules[old.id]
    return True


def _written(
    skill: StoredSkill, rules: Sequence[StoredRule], replaced: dict[str, str], description: str
) -> SkillDocument:
    if not skill.version:
        return compose(skill.name, description, [rule.rule for rule in rules], version=1)
    before = {rule.id: rule.rule for rule in skill.rules}
    return revise(
        parse(skill.document, list(before.values())),
        version=skill.version + 1,
        add=[rule.rule for rule in rules if rule.id not in before and rule.id not in replaced],
        update=[rule.rule for rule in rules if rule.id in replaced],
        replace_ids=replaced,
        remove=before.keys() - {rule.id for rule in rules} - set(replaced.values()),
        description=description,
    )
