"""Canaries: each tries one changeset beside the skill's current version."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import func, insert, select, update

from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.tables import experiments

Status = Literal["running", "promoted", "rejected", "expired"]


@dataclass(frozen=True)
class StoredExperiment:
    id: str
    agent_id: str
    skill_id: str
    changeset_id: str
    status: Status
    reason: str | None
    created_at: datetime
    ended_at: datetime | None


_SELECT = select(*(experiments.c[name] for name in StoredExperiment.__dataclass_fields__))


def start(tx: Tx, agent_id: str, skill_id: str, changeset_id: str) -> str:
    row = {"id": new_id("exp"), "agent_id": agent_id, "skill_id": skill_id, "changeset_id": changeset_id}
    tx.connection.execute(insert(experiments).values(tenant_id=tx.tenant_id, status="running", **row))
    return row["id"]


def get(tx: Tx, experiment_id: str) -> StoredExperiment | None:
    row = tx.connection.execute(
        _SELECT.where(tx.owns(experiments), experiments.c.id == experiment_id)
    ).first()
    return StoredExperiment(*row) if row else None


def end(tx: Tx, experiment_id: str, status: Status, reason: str) -> None:
    statement = update(experiments).where(tx.owns(experiments), experiments.c.id == experiment_id)
    tx.connection.execute(statement.values(status=status, reason=reason, ended_at=func.now()))
