"""What curation and evolution read: who is due, when skills were used, and the runs that used them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import TypeVarTuple

from sqlalchemy import Connection, Select, cast, exists, func, select, update
from sqlalchemy.dialects.postgresql import JSONB

from afterwit.store.database import Tx
from afterwit.store.errands import Kind
from afterwit.store.records import StoredRule
from afterwit.store.skills import Status
from afterwit.store.tables import agents, episodes, errands, evidence, skills

_EVERY = timedelta(days=1)
_AT_MOST_EVERY = timedelta(hours=1)
_MANY_RUNS = 200

_runs, _uses = episodes.c, evidence.c
Columns = TypeVarTuple("Columns")


@dataclass(frozen=True, slots=True)
class Tended:
    """As much of a skill as curation needs."""

    id: str
    name: str
    rules: tuple[StoredRule, ...]
    status: Status
    pinned: bool
    topic_id: str | None
    updated_at: datetime


def due(connection: Connection, limit: int) -> list[tuple[str, str]]:
    """The (tenant, agent) pairs to curate. For an agent never curated, time counts from its first skill."""
    tenant, agent = agents.c.tenant_id, agents.c.agent_id
    first_skill = select(func.min(skills.c.created_at)).where(
        skills.c.tenant_id == tenant, skills.c.agent_id == agent
    )
    since = func.coalesce(agents.c.last_curated_at, first_skill.correlate(agents).scalar_subquery())
    runs = select(1).where(_runs.tenant_id == tenant, _runs.agent_id == agent, _runs.occurred_at > since)
    is_busy = runs.correlate(agents).offset(_MANY_RUNS - 1).exists()
    query = select(tenant, agent).where(
        since < func.now() - _AT_MOST_EVERY,
        (since < func.now() - _EVERY) | is_busy,
        ~cast(agents.c.settings, JSONB).contains({"paused": True}),
        ~exists().where(
            errands.c.tenant_id == tenant, errands.c.agent_id == agent, errands.c.kind == Kind.curate
        ),
    )
    return [(tenant_id, agent_id) for tenant_id, agent_id in connection.execute(query.limit(limit))]


def note_curated(tx: Tx, agent_id: str) -> None:
    tx.connection.execute(update(agents).where(tx.owns(agents, agent_id)).values(last_curated_at=func.now()))


def tended(tx: Tx, agent_id: str) -> list[Tended]:
    """The agent's own skills, less those that a reviewer archived."""
    query = select(*(skills.c[name] for name in Tended.__dataclass_fields__))
    rows = tx.connection.execute(query.where(tx.owns(skills, agent_id), ~skills.c.is_retired))
    return [Tended(*row) for row in rows]


def working_days(tx: Tx, agent_id: str, limit: int) -> list[datetime]:
    """The starts of the latest whole UTC days with a run that followed a recall, newest first."""
    days, before = list[datetime](), datetime.combine(datetime.now(UTC), time.min, UTC)
    latest = select(func.max(_runs.occurred_at)).where(
        tx.owns(episodes, agent_id), _runs.recall_id.is_not(None)
    )
    while len(days) < limit and (moment := tx.connection.scalar(latest.where(_runs.occurred_at < before))):
        days.append(before := datetime.combine(moment.astimezone(UTC), time.min, UTC))
    return days


def last_uses(tx: Tx, agent_id: str, since: datetime) -> dict[str, datetime]:
    """When a run last used each skill, by its id."""
    query = _with_runs(tx, agent_id, select(_uses.block_id, func.max(_runs.occurred_at)))
    rows = tx.connection.execute(query.where(_runs.occurred_at >= since).group_by(_uses.block_id))
    return {skill_id: moment for skill_id, moment in rows}  # noqa: C416


def last_of(tx: Tx, episode_ids: Collection[str]) -> datetime | None:
    query = select(func.max(_runs.occurred_at)).where(tx.owns(episodes), _runs.id.in_(episode_ids))
    last: datetime | None = tx.connection.scalar(query)
    return last


def labelled_since_curated(tx: Tx, agent_id: str) -> dict[str, int]:
    """How many labelled runs have used each skill since the last curation, by its id."""
    query = _with_runs(tx, agent_id, select(_uses.block_id, func.count())).where(_uses.reward.is_not(None))
    if since := tx.connection.scalar(select(agents.c.last_curated_at).where(tx.owns(agents, agent_id))):
        query = query.where(_runs.created_at > since)
    rows = tx.connection.execute(query.group_by(_uses.block_id))
    return {skill_id: count for skill_id, count in rows}  # noqa: C416


def newest_labelled(
    tx: Tx, agent_id: str, skill_id: str, limit: int, *, harmed_by: str | None = None
) -> dict[str, list[str]]:
    """The ids of the runs that used the skill, each with the rules that were marked as harming it."""
    query = _with_runs(tx, agent_id, select(_uses.episode_id, _uses.harmed))
    query = query.where(_uses.block_id == skill_id, _uses.reward.is_not(None))
    if harmed_by:
        query = query.where(func.array_position(_uses.harmed, harmed_by).is_not(None))
    rows = tx.connection.execute(query.order_by(_uses.episode_id.desc()).limit(limit))
    return {episode_id: harmed for episode_id, harmed in rows}  # noqa: C416


def _with_runs(tx: Tx, agent_id: str, query: Select[*Columns]) -> Select[*Columns]:
    return query.join_from(evidence, episodes, _runs.id == _uses.episode_id).where(
        tx.owns(episodes, agent_id), _uses.block_id.startswith("skl_")
    )
