"""Totals over one agent's skills and evidence. None of them reads a skill's text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, literal, select, true, union_all

from afterwit.learning.trials import Sample
from afterwit.store.database import Tx
from afterwit.store.skills import visible_to
from afterwit.store.tables import HARMED, MARKED, evidence, skills


class SkillRecord(NamedTuple):
    id: str
    name: str
    version: int
    status: str
    uses: int
    rewards: Sample


class RuleMarks(NamedTuple):
    skill_id: str
    rule_id: str
    helpful: int
    harmful: int


def skill_records(tx: Tx, agent_id: str) -> list[SkillRecord]:
    """By name. Of a skill of the whole tenant, only this agent's runs count."""
    totals = (
        select(func.count(), func.count(evidence.c.reward), func.sum(evidence.c.reward))
        .where(tx.owns(evidence, agent_id), evidence.c.block_id == skills.c.id)
        .lateral()
    )
    known = select(skills.c.id, skills.c.name, skills.c.version, skills.c.status, totals)
    query = known.join_from(skills, totals, true()).where(tx.owns(skills), visible_to(agent_id))
    return [
        SkillRecord._make((*skill, Sample(labelled, total or 0.0)))
        for *skill, labelled, total in tx.connection.execute(query.order_by(skills.c.name)).all()
    ]


def marks_on_blamed_skills(tx: Tx, agent_id: str) -> Sequence[RuleMarks]:
    """For each skill with a rule that did harm, the marks of all its rules."""
    blamed = select(evidence.c.block_id).where(tx.owns(evidence, agent_id), HARMED).correlate(None)

    def marks(column: Any, helpful: int) -> Any:
        return select(
            evidence.c.block_id, func.unnest(column).label("rule_id"), literal(helpful).label("helpful")
        ).where(tx.owns(evidence, agent_id), evidence.c.block_id.in_(blamed), MARKED)

    both = union_all(marks(evidence.c.helped, 1), marks(evidence.c.harmed, 0)).subquery()
    groups, helpful = (both.c.block_id, both.c.rule_id), func.sum(both.c.helpful)
    query = select(*groups, helpful, func.count() - helpful).group_by(*groups)
    return [RuleMarks(*row) for row in tx.connection.execute(query)]
