"""Where each of some agents stands, in one statement: its counts are of one moment, however many agents are asked for."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from typing import Any, Literal, NamedTuple

from sqlalchemy import JSON, ColumnElement, RowMapping, Table, Text, bindparam, cast, func, select, true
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


_WANTED = func.unnest(bindparam("agent_ids", type_=ARRAY(Id))).table_valued("id").render_derived()
_AGENT_ID = _WANTED.c.id


def _in_tenant(table: Table) -> ColumnElement[bool]:
    return table.c.tenant_id == bindparam("tenant_id")


def _own(table: Table) -> ColumnElement[bool]:
    return _in_tenant(table) & (table.c.agent_id == _AGENT_ID)


def _count(table: Table, *conditions: Any) -> ColumnElement[int]:
    return select(func.count()).where(*conditions).correlate_except(table).scalar_subquery()


def _counts() -> list[ColumnElement[int]]:
    """The fields of `Counts`. Each is read from an index; runs are sorted as `episodes.state_of` does it."""

    def own(table: Table, *conditions: Any) -> ColumnElement[int]:
        return _count(table, _own(table), *conditions)

    run, model = episodes.c, bindparam("embedding_model", type_=Text)
    is_learned = run.stage == Stage.learned
    waits_for_model = (AWAITS_MODEL, is_learned, run.consultation == Consultation.waiting)
    return [
        own(episodes),
        *(
            own(episodes, run.lane == lane, PENDING) + own(episodes, run.lane == lane, *waits_for_model)
            for lane in (Lane.live, Lane.backfill)
        ),
        own(episodes, run.stage == Stage.set_aside) + own(episodes, is_learned, SET_ASIDE_BY_MODEL),
        _count(skills, _in_tenant(skills), visible_to(_AGENT_ID), skills.c.status != "archived"),
        own(memories, CURRENT),
        own(memories, AWAITS_MODEL),
        own(memories, is_stale(memories, model)) + own(skills, is_stale(skills, model)),
    ]


_POINTER = select(scopes.c.pack_id).where(_own(scopes), scopes.c.user_id == EVERYONE).correlate(_WANTED)
_PARTS = (
    select(*(agents.c[name] for name in StoredAgent.__dataclass_fields__)).where(_own(agents)).lateral(),
    select(*_counts()).lateral(),
    select(packs.c.id, cast(packs.c.manifest, JSON)["handoff"].as_string())
    .where(_own(packs), packs.c.id == _POINTER.scalar_subquery())
    .lateral(),
    select(*(packs.c[name] for name in LastPack._fields))
    .where(_own(packs))
    .order_by(packs.c.created_at.desc())
    .limit(1)
    .lateral(),
)
_STANDING = reduce(
    lambda query, part: query.outerjoin(part, true()),
    _PARTS,
    select(_AGENT_ID, *_PARTS).select_from(_WANTED).order_by(_AGENT_ID),
)


def of_agents(tx: Tx, agent_ids: Sequence[str], embedding_model: str) -> list[Standing]:
    """In the order of their ids."""
    values = {"tenant_id": tx.tenant_id, "agent_ids": list(agent_ids), "embedding_model": embedding_model}
    return [_standing(row) for row in tx.connection.execute(_STANDING, values).mappings()]


def _standing(row: RowMapping) -> Standing:
    agent, counts, active, last = ([row[column] for column in part.c] for part in _PARTS)
    return Standing(
        row[_AGENT_ID],
        StoredAgent(*agent) if any(agent) else StoredAgent(),
        Counts(*counts),
        ActivePack(*active) if any(active) else None,
        LastPack(*last) if any(last) else None,
    )
