"""Totals over one agent's skills and evidence. None of them reads a skill's text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, literal, select, union_all

from afterwit.learning.trials import Sample
from afterwit.models import ChangeStatus
from afterwit.models.fields import SHARED_AGENT
from afterwit.store.database import Tx
from afterwit.store.tables import HARMED, changesets, evidence, skills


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
    is_known = tx.owns(skills) & skills.c.agent_id.in_([agent_id, SHARED_AGENT])
    totals = (
        select(evidence.c.block_id, func.count(), func.count(evidence.c.reward), func.sum(evidence.c.reward))
        .where(tx.owns(evidence, agent_id), evidence.c.block_id.in_(select(skills.c.id).where(is_known)))
        .group_by(evidence.c.block_id)
    )
    used = {
        skill_id: (uses, Sample(labelled, total or 0.0))
        for skill_id, uses, labelled, total in tx.connection.execute(totals)
    }
    known = select(skills.c.id, skills.c.name, skills.c.version, skills.c.status).where(is_known)
    # An agent's own skill comes last, and so overrides the tenant's.
    rows = tx.connection.execute(known.order_by(skills.c.name, skills.c.agent_id == agent_id))
    records = {
        name: SkillRecord(skill_id, name, version, status, *used.get(skill_id, (0, Sample())))
        for skill_id, name, version, status in rows
    }
    return list(records.values())


def marks_on_blamed_skills(tx: Tx, agent_id: str) -> Sequence[RuleMarks]:
    """For each skill with a rule that did harm, the marks of all its rules."""
    blamed = select(evidence.c.block_id).where(tx.owns(evidence, agent_id), HARMED).correlate(None)

    def marks(column: Any, helpful: int) -> Any:
        return select(
            evidence.c.block_id, func.unnest(column).label("rule_id"), literal(helpful).label("helpful")
        ).where(tx.owns(evidence, agent_id), evidence.c.block_id.in_(blamed), func.cardinality(column) > 0)

    both = union_all(marks(evidence.c.helped, 1), marks(evidence.c.harmed, 0)).subquery()
    groups, helpful = (both.c.block_id, both.c.rule_id), func.sum(both.c.helpful)
    query = select(*groups, helpful, func.count() - helpful).group_by(*groups)
    return [RuleMarks(*row) for row in tx.connection.execute(query)]


def count_pending_changesets(tx: Tx, agent_id: str) -> int:
    query = select(func.count()).where(
        tx.owns(changesets, agent_id), changesets.c.status == ChangeStatus.pending
    )
    return tx.connection.execute(query).scalar_one()
