"""Where each of some agents stands, in one statement: its counts are of one moment, however many agents are asked for."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import JSON, ColumnElement, Table, cast, func, literal, select, true
from sqlalchemy.dialects.postgresql import ARRAY

from afterwit.models import Lane
from afterwit.store.agents import StoredAgent
from afterwit.store.database import Tx
from afterwit.store.embeddings import is_stale
from afterwit.store.records import Consultation, Stage
from afterwit.store.skills import visible_to
from afterwit.store.tables import (
    AWAITS_MODEL,
    CURRENT,
    EVERYONE,
    PENDING,
    SET_ASIDE_BY_MODEL,
    agents,
    episodes,
    memories,
    packs,
    scopes,
    skills,
)
from afterwit.store.tables.columns import Id


class Counts(NamedTuple):
    runs: int
    live: int
    backfill: int
    set_aside: int
    skills: int
    memories: int
    memories_awaiting_model: int
    stale_embeddings: int


class ActivePack(NamedTuple):
    id: str
    handoff: Literal["init_priors", "learned_router"]


class LastPack(NamedTuple):
    id: str
    was_promoted: bool
    reason: str
    created_at: datetime


class Standing(NamedTuple):
    agent_id: str
    agent: StoredAgent
    counts: Counts
    active_pack: ActivePack | None
    last_pack: LastPack | None


def of_agents(tx: Tx, agent_ids: Sequence[str], embedding_model: str) -> list[Standing]:
    """In the order of their ids."""
    wanted = func.unnest(literal(list(agent_ids), ARRAY(Id))).table_valued("id").render_derived()
    agent_id = wanted.c.id
    stored = (agents.c[name] for name in StoredAgent.__dataclass_fields__)
    pointer = select(scopes.c.pack_id).where(tx.owns(scopes, agent_id), scopes.c.user_id == EVERYONE)
    parts = [
        select(*stored).where(tx.owns(agents, agent_id)).lateral(),
        select(*_counts(tx, agent_id, embedding_model)).lateral(),
        select(packs.c.id, cast(packs.c.manifest, JSON)["handoff"].as_string())
        .where(tx.owns(packs, agent_id), packs.c.id == pointer.correlate(wanted).scalar_subquery())
        .lateral(),
        select(*(packs.c[name] for name in LastPack._fields))
        .where(tx.owns(packs, agent_id))
        .order_by(packs.c.created_at.desc())
        .limit(1)
        .lateral(),
    ]
    query = select(agent_id, *parts).select_from(wanted).order_by(agent_id)
    for part in parts:
        query = query.outerjoin(part, true())
    found = []
    for row in tx.connection.execute(query).mappings():
        agent, counts, active, last = ([row[column] for column in part.c] for part in parts)
        found.append(
            Standing(
                row[agent_id],
                StoredAgent(*agent) if any(agent) else StoredAgent(),
                Counts(*counts),
                ActivePack(*active) if any(active) else None,
                LastPack(*last) if any(last) else None,
            )
        )
    return found


def _counts(tx: Tx, agent_id: ColumnElement[str], embedding_model: str) -> list[ColumnElement[int]]:
    """The fields of `Counts`. Each is read from an index; runs are sorted as `episodes.state_of` does it."""

    def count(table: Table, *conditions: Any) -> ColumnElement[int]:
        return (
            select(func.count()).where(tx.owns(table), *conditions).correlate_except(table).scalar_subquery()
        )

    def own(table: Table, *conditions: Any) -> ColumnElement[int]:
        return count(table, table.c.agent_id == agent_id, *conditions)

    run = episodes.c
    is_learned = run.stage == Stage.learned
    waits_for_model = (AWAITS_MODEL, is_learned, run.consultation == Consultation.waiting)
    return [
        own(episodes),
        *(
            own(episodes, run.lane == lane, PENDING) + own(episodes, run.lane == lane, *waits_for_model)
            for lane in (Lane.live, Lane.backfill)
        ),
        own(episodes, run.stage == Stage.set_aside) + own(episodes, is_learned, SET_ASIDE_BY_MODEL),
        count(skills, visible_to(agent_id), skills.c.status != "archived"),
        own(memories, CURRENT),
        own(memories, AWAITS_MODEL),
        own(memories, is_stale(memories, embedding_model)) + own(skills, is_stale(skills, embedding_model)),
    ]
