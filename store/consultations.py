"""Which episodes and memories still need the language model, and how often each has failed with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Table, case, func, select, update

from afterwit.store.database import Tx
from afterwit.store.records import Consultation
from afterwit.store.tables import AWAITS_MODEL, SET_ASIDE_BY_MODEL, episodes, memories

_TABLES = {"ep": episodes, "mem": memories}


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    user_id: str
    attempts: int
    size: int


def waiting_episodes(tx: Tx, agent_id: str, limit: int) -> list[Waiting]:
    """Live before backfill; within a lane, those with the fewest failed attempts first."""
    columns = episodes.c
    query = select(columns.id, columns.user_id, columns.attempts, func.pg_column_size(columns.run))
    query = query.where(tx.owns(episodes, agent_id), AWAITS_MODEL)
    rows = tx.connection.execute(
        query.order_by(columns.lane.desc(), columns.attempts, columns.id).limit(limit)
    )
    return [Waiting(*row) for row in rows]


def waiting_memories(tx: Tx, agent_id: str, limit: int) -> list[Waiting]:
    columns = memories.c
    query = select(columns.id, columns.user_id, columns.attempts, func.length(columns.content))
    query = query.where(tx.owns(memories, agent_id), AWAITS_MODEL)
    return [
        Waiting(*row)
        for row in tx.connection.execute(query.order_by(columns.attempts, columns.id).limit(limit))
    ]


def any_waiting(tx: Tx, agent_id: str) -> bool:
    found = (select(1).where(tx.owns(table, agent_id), AWAITS_MODEL).exists() for table in _TABLES.values())
    return any(tx.connection.execute(select(*found)).one())


def mark(tx: Tx, ids: Sequence[str], state: Consultation) -> None:
    if ids:
        table = _table(ids)
        tx.connection.execute(
            update(table)
            .where(tx.owns(table), table.c.id.in_(ids))
            .values(consultation=state, attempts=0, reason=None)
        )


def finish(tx: Tx, memory_ids: Sequence[str]) -> None:
    """Marks compared memories as done. One that was said again since is `waiting` once more, and stays so."""
    compared = (memories.c.id.in_(memory_ids), memories.c.consultation == Consultation.compared)
    tx.connection.execute(
        update(memories)
        .where(tx.owns(memories), *compared)
        .values(consultation=Consultation.done, attempts=0, reason=None)
    )


def count_attempt(tx: Tx, ids: Sequence[str], reason: str, *, give_up_at: int) -> list[str]:
    """Gives the ids of those that are now set aside."""
    table = _table(ids)
    state = case(
        (table.c.attempts + 1 >= give_up_at, Consultation.set_aside.value), else_=table.c.consultation
    )
    rows = tx.connection.execute(
        update(table)
        .where(tx.owns(table), table.c.id.in_(ids), AWAITS_MODEL)
        .values(attempts=table.c.attempts + 1, reason=reason, consultation=state)
        .returning(table.c.id, table.c.consultation)
    )
    return [row.id for row in rows if row.consultation == Consultation.set_aside]


def most_attempts(tx: Tx, ids: Sequence[str]) -> int:
    table = _table(ids)
    return (
        tx.connection.scalar(select(func.max(table.c.attempts)).where(tx.owns(table), table.c.id.in_(ids)))
        or 0
    )


def retry_set_aside(tx: Tx, agent_id: str) -> int:
    return sum(
        tx.connection.execute(
            update(table)
            .where(tx.owns(table, agent_id), SET_ASIDE_BY_MODEL)
            .values(consultation=Consultation.waiting, attempts=0, reason=None)
        ).rowcount
        for table in _TABLES.values()
    )


def _table(ids: Collection[str]) -> Table:
    """The ids are all of episodes or all of memories, as their prefix shows."""
    return _TABLES[next(iter(ids)).partition("_")[0]]
