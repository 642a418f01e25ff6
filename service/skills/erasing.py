"""The one exception to versions never changing: a rule that rested on an erased user's runs leaves them all."""

from collections.abc import Set

from afterwit.learning.skill_document import parse, revise
from afterwit.models import ChangeStatus
from afterwit.service.core import Core
from afterwit.service.skills.changes import end_canary
from afterwit.store import changesets, skill_removal, skill_versions
from afterwit.store.database import Tx
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill


def erase_from_history(core: Core, tx: Tx, skill: StoredSkill, runs: Set[str], revision: int) -> bool:
    """Whether any text went. Call it once the skill's rules have been derived again without those runs."""
    if skill.topic_id and not skill.rules:
        skill_removal.remove(tx, skill, {ScopeKey(skill.agent_id): revision}, heir_id=None)
        return True
    standing = {rule.content for rule in skill.rules}

    def is_tainted(rule: StoredRule | None) -> bool:
        return rule is not None and rule.content not in standing and not runs.isdisjoint(rule.sources)

    versions = skill_versions.newest(tx, skill.id, up_to=skill.version, limit=skill.version)
    changes = changesets.of_skill(tx, skill.agent_id, skill.name, list(ChangeStatus))
    written = [rule for each in changes for op in each.ops for rule in (op.rule, op.old)]
    written += (rule for version in versions for rule in version.rules)
    texts = {rule.content for rule in written if rule and is_tainted(rule)}
    for version in versions:
        if gone := {rule.id for rule in version.rules if rule.content in texts}:
            document = parse(version.document, [rule.rule for rule in version.rules])
            text = revise(document, version=version.version, remove=gone).text
            kept = tuple(rule for rule in version.rules if rule.id not in gone)
            skill_versions.rewrite(tx, skill.id, version.version, text, kept)
    quoting = [
        each
        for each in changes
        if any(rule and rule.content in texts for op in each.ops for rule in (op.rule, op.old))
    ]
    changesets.remove(tx, [each.id for each in quoting if each.status != ChangeStatus.canary])
    if tried := [each.id for each in quoting if each.status == ChangeStatus.canary]:
        end_canary(core, tx, skill, revision, "expired", "Its evidence was erased.")
        changesets.remove(tx, tried)
    return bool(texts)
