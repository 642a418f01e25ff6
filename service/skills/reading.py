from collections.abc import Sequence
from typing import TypeVar

from afterwit.learning.labels import success_rate
from afterwit.models import Bullet, Skill
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import evidence, skills
from afterwit.store.database import Tx
from afterwit.store.evidence import Tally
from afterwit.store.records import StoredRule
from afterwit.store.skills import ListedSkill, Status, StoredSkill

_AS_STORED = Skill.model_fields.keys() & ListedSkill._fields
_Rule = TypeVar("_Rule", StoredRule, Bullet)


def read_skill(core: Core, caller: Caller, agent_id: str, ref: str) -> Skill:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _describe(tx, [resolve_skill(tx, agent_id, ref)])[0]


def skill_markdown(core: Core, caller: Caller, agent_id: str, ref: str) -> str:
    with core.database.autocommit(caller.tenant_id) as tx:
        return resolve_skill(tx, agent_id, ref).document


def list_skills(
    core: Core, caller: Caller, agent_id: str, *, status: Status | None, limit: int, after: str | None
) -> list[Skill]:
    with core.database.autocommit(caller.tenant_id) as tx:
        found = skills.page(tx, agent_id, status=status, limit=limit, after=after)
        # An empty page would pass for the end of the list.
        if after and not found and skills.get(tx, after) is None:
            raise NotFoundError("`after` names no skill. If it was deleted, list them again from the start.")
        return _describe(tx, found)


def resolve_skill(tx: Tx, agent_id: str, ref: str) -> StoredSkill:
    """`ref` is an id or a name; a name cannot hold an underscore."""
    if ref.startswith("skl_"):
        return skill_with_id(tx, ref)
    return _found(next(iter(skills.named(tx, agent_id, [ref])), None))


def skill_with_id(tx: Tx, skill_id: str) -> StoredSkill:
    return _found(skills.get(tx, skill_id))


def rule_with_id(rules: Sequence[_Rule], rule_id: str) -> _Rule:
    for rule in rules:
        if rule.id == rule_id:
            return rule
    raise NotFoundError("The skill's current version has no such rule.")


def _found(skill: StoredSkill | None) -> StoredSkill:
    if skill is None:
        raise NotFoundError("No such skill.")
    return skill


def _describe(tx: Tx, found: Sequence[StoredSkill | ListedSkill]) -> list[Skill]:
    tallies = evidence.tally(tx, [skill.id for skill in found])
    return [
        Skill(
            **{name: getattr(skill, name) for name in _AS_STORED},
            uses=(tally := tallies[skill.id]).uses,
            success_rate=success_rate(tally.total_reward, tally.labelled),
            bullets=[_bullet(rule, tally) for rule in skill.rules],
        )
        for skill in found
    ]


def _bullet(rule: StoredRule, tally: Tally) -> Bullet:
    used = helpful = harmful = 0
    for rule_id in (rule.id, *rule.absorbed):
        used += tally.rule_uses.get(rule_id, 0)
        helpful += tally.helped.get(rule_id, 0)
        harmful += tally.harmed.get(rule_id, 0)
    return Bullet(
        id=rule.id,
        section=rule.section,
        content=rule.content,
        issue=rule.issue,
        keywords=list(rule.keywords),
        helpful=helpful,
        harmful=harmful,
        neutral=max(0, used - helpful - harmful),
        used=used,
        status="active",
        sources=list(rule.sources),
    )
