from collections.abc import Sequence

from afterwit.learning.labels import success_rate
from afterwit.models import Bullet, Skill
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import evidence, skills
from afterwit.store.database import Tx
from afterwit.store.evidence import Tally
from afterwit.store.records import StoredRule
from afterwit.store.skills import Status, StoredSkill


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
        return _describe(tx, skills.page(tx, agent_id, status=status, limit=limit, after=after))


def resolve_skill(tx: Tx, agent_id: str, ref: str) -> StoredSkill:
    """`ref` is an id or a name; a name cannot hold an underscore."""
    skill = (
        skills.get(tx, ref) if ref.startswith("skl_") else next(iter(skills.named(tx, agent_id, [ref])), None)
    )
    if skill is None:
        raise NotFoundError("No such skill.")
    return skill


def _describe(tx: Tx, found: Sequence[StoredSkill]) -> list[Skill]:
    tallies = evidence.tally(tx, [skill.id for skill in found])
    return [
        Skill(
            **{name: getattr(skill, name) for name in Skill.model_fields.keys() & skill.__dataclass_fields__},
            uses=(tally := tallies[skill.id]).uses,
            success_rate=success_rate(tally.total_reward, tally.labelled),
            bullets=[_bullet(rule, tally) for rule in skill.rules],
        )
        for skill in found
    ]


def _bullet(rule: StoredRule, tally: Tally) -> Bullet:
    return Bullet(
        id=rule.id,
        section=rule.section,
        content=rule.content,
        issue=rule.issue,
        keywords=list(rule.keywords),
        helpful=tally.helped[rule.id],
        harmful=tally.harmed[rule.id],
        neutral=max(0, tally.rule_uses[rule.id] - tally.helped[rule.id] - tally.harmed[rule.id]),
        used=tally.rule_uses[rule.id],
        status="active",
        sources=list(rule.sources),
    )
