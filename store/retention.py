"""What has been kept for longer than it may be, and taking it out a batch at a time.

A row that another transaction holds is left for the next sweep, so retention never waits for one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    func,
    select,
    true,
    update,
)

from afterwit.models.admin import DeliveryStatus
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.tables import PENDING, audit, deliveries, episodes, recalls
from afterwit.store.types import Vector


@dataclass(frozen=True)
class Aging:
    """The rows of one table that expire, by the time when they arrived."""

    since: Column[Any]
    where: ColumnElement[bool]


RUNS = Aging(episodes.c.kept_since, true())
RECALLS = Aging(recalls.c.kept_since, true())
AUDIT = Aging(audit.c.at, true())
DELIVERIES = Aging(deliveries.c.created_at, deliveries.c.status != DeliveryStatus.pending)


class DueRecall(NamedTuple):
    id: str
    agent_id: str
    query: str
    at: datetime
    """When it was labelled or, with no label, when it arrived."""
    has_run: bool


def oldest(
    connection: Connection, aging: Aging, before: datetime, limit: int, tenant_id: str | None
) -> dict[str, list[str]]:
    """The ids of the oldest rows that are due, by tenant. With none due, it reads one page of an index."""
    row = aging.since.table.c
    query = select(row.tenant_id, row.id).where(aging.since < before, aging.where)
    if tenant_id is not None:
        query = query.where(row.tenant_id == tenant_id)
    due: dict[str, list[str]] = {}
    for owner, row_id in connection.execute(query.order_by(aging.since).limit(limit)):
        due.setdefault(owner, []).append(row_id)
    return due


def lock(tx: Tx, aging: Aging, ids: Collection[str], before: datetime) -> Sequence[str]:
    """Locks, and gives the ids of, those that are still due and that no one else has locked."""
    row = aging.since.table.c
    query: Select[str] = select(row.id).where(
        tx.owns(aging.since.table), row.id.in_(ids), aging.since < before, aging.where
    )
    return tx.connection.scalars(query.with_for_update(skip_locked=True)).all()


def remove(tx: Tx, aging: Aging, ids: Collection[str]) -> None:
    table = aging.since.table
    tx.connection.execute(delete(table).where(tx.owns(table), table.c.id.in_(ids)))


def put_expired_runs(tx: Tx, batch: Sequence[StoredEpisode]) -> None:
    changed = ("run", "feedback", "consultation", "reason")
    rows = [{"episode_id": each.id} | {name: getattr(each, name) for name in changed} for each in batch]
    statement = update(episodes).where(tx.owns(episodes), episodes.c.id == bindparam("episode_id"))
    tx.connection.execute(statement.values(kept_since=None), rows)


def due_recalls(tx: Tx, ids: Collection[str]) -> list[DueRecall]:
    row = recalls.c
    # A run claims its recall only once it is learned from.
    quoted = select(episodes.c.recall_id).where(tx.owns(episodes), PENDING, episodes.c.recall_id.in_(ids))
    waited_for = set(tx.connection.scalars(quoted))
    query = select(
        row.id, row.agent_id, row.query, func.coalesce(row.labelled_at, row.created_at), row.episode_id
    )
    return [
        DueRecall(*each[:-1], has_run=bool(each.episode_id) or each.id in waited_for)
        for each in tx.connection.execute(query.where(tx.owns(recalls), row.id.in_(ids)))
    ]


def label_time(tx: Tx, agent_id: str, *, newer: int) -> datetime | None:
    """The time of the agent's label that has `newer` labels after it; None if there are not that many."""
    at = recalls.c.labelled_at
    query = select(at).where(tx.owns(recalls, agent_id), at.is_not(None)).order_by(at.desc())
    moment: datetime | None = tx.connection.scalar(query.offset(newer).limit(1))
    return moment


def put_vectors(tx: Tx, vectors: Mapping[str, Vector | None], model: str) -> None:
    rows = [
        {"recall_id": key, "embedding": vector, "embedding_model": None if vector is None else model}
        for key, vector in vectors.items()
    ]
    if rows:
        tx.connection.execute(
            update(recalls).where(tx.owns(recalls), recalls.c.id == bindparam("recall_id")), rows
        )


def remove_queries(tx: Tx, recall_ids: Collection[str]) -> None:
    statement = update(recalls).where(tx.owns(recalls), recalls.c.id.in_(recall_ids))
    tx.connection.execute(statement.values(query="", kept_since=None))
