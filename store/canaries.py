"""Canaries: each tries one changeset beside the skill's current version."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import func, insert, select, update

from afterwit.store import errands
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.tables import experiments

Status = Literal["running", "promoted", "rejected", "expired"]


@dataclass(frozen=True)
class StoredCanary:
    id: str
    agent_id: str
    skill_id: str
    changeset_id: str
    status: Status
    reason: str | None
    created_at: datetime
    ended_at: datetime | None


_SELECT = select(*(experiments.c[name] for name in StoredCanary.__dataclass_fields__))


def start(tx: Tx, agent_id: str, skill_id: str, changeset_id: str) -> str:
    row = {"id": new_id("exp"), "agent_id": agent_id, "skill_id": skill_id, "changeset_id": changeset_id}
    tx.connection.execute(insert(experiments).values(tenant_id=tx.tenant_id, status="running", **row))
    return row["id"]


def get(tx: Tx, canary_id: str) -> StoredCanary | None:
    return next(iter(with_ids(tx, [canary_id])), None)


def with_ids(tx: Tx, ids: Collection[str]) -> list[StoredCanary]:
    query = _SELECT.where(tx.owns(experiments), experiments.c.id.in_(ids))
    return [StoredCanary(*row) for row in tx.connection.execute(query)]


def newest(tx: Tx, agent_id: str, limit: int, after: str | None) -> list[StoredCanary]:
    query = _SELECT.where(tx.owns(experiments, agent_id)).order_by(experiments.c.id.desc()).limit(limit)
    if after:
        query = query.where(experiments.c.id < after)
    return [StoredCanary(*row) for row in tx.connection.execute(query)]


def wake(tx: Tx, agent_id: str, canary_id: str) -> None:
    errands.ask(tx, errands.Kind.canary, agent_id, canary_id)


def end(tx: Tx, canary_id: str, status: Status, reason: str) -> None:
    statement = update(experiments).where(tx.owns(experiments), experiments.c.id == canary_id)
    ended = statement.values(status=status, reason=reason, ended_at=func.now())
    for agent_id in tx.connection.scalars(ended.returning(experiments.c.agent_id)).all():
        wake(tx, agent_id, canary_id)
