from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from afterwit.models import ChangeSource, ChangeStatus, Risk
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.records import Op
from afterwit.store.tables import changesets

OPEN = (ChangeStatus.pending, ChangeStatus.approved, ChangeStatus.canary)


@dataclass(frozen=True)
class StoredChangeset:
    """Edits to one skill, which is named because it may not exist yet."""

    agent_id: str
    skill_name: str
    ops: tuple[Op, ...]
    source: ChangeSource
    rationale: str
    episode_ids: Sequence[str] = ()
    topic_id: str | None = None
    eval_score: float | None = None
    baseline_score: float | None = None
    id: str = field(default_factory=lambda: new_id("cs"))
    status: ChangeStatus = ChangeStatus.pending
    risk: Risk = Risk.low
    safety_findings: Sequence[str] = ()
    rejected_before: str | None = None
    reviewer: str | None = None
    review_comment: str | None = None
    skill_id: str | None = None
    version: int | None = None
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))


_SELECT = select(*(changesets.c[name] for name in StoredChangeset.__dataclass_fields__))
_INSERT = insert(changesets)
_PUT = _INSERT.on_conflict_do_update(
    constraint=changesets.primary_key,
    set_={name: _INSERT.excluded[name] for name in StoredChangeset.__dataclass_fields__},
)


def put(tx: Tx, changeset: StoredChangeset) -> StoredChangeset:
    lists = {"episode_ids": list(changeset.episode_ids), "safety_findings": list(changeset.safety_findings)}
    tx.connection.execute(_PUT, vars(changeset) | lists | {"tenant_id": tx.tenant_id})
    return changeset


def get(tx: Tx, changeset_id: str) -> StoredChangeset | None:
    return next(iter(_load(tx, changesets.c.id == changeset_id)), None)


def of_skill(tx: Tx, agent_id: str, name: str, statuses: Collection[ChangeStatus]) -> list[StoredChangeset]:
    """Oldest first."""
    own = (changesets.c.agent_id == agent_id, changesets.c.skill_name == name)
    return _load(tx, *own, changesets.c.status.in_(statuses))


def pending_of_topic(tx: Tx, topic_id: str) -> StoredChangeset | None:
    is_pending = changesets.c.status == ChangeStatus.pending
    return next(iter(_load(tx, changesets.c.topic_id == topic_id, is_pending)), None)


def unapplied_names(tx: Tx, agent_id: str) -> dict[str | None, str]:
    """By topic, the names of the skills that changes in waiting or rejected ones would have made."""
    query = select(changesets.c.topic_id, changesets.c.skill_name).where(
        tx.owns(changesets, agent_id), changesets.c.status.in_((*OPEN, ChangeStatus.rejected))
    )
    return {row.topic_id: row.skill_name for row in tx.connection.execute(query)}


def page(
    tx: Tx, *, status: ChangeStatus | None, agent_id: str | None, limit: int, after: str | None
) -> list[StoredChangeset]:
    """Newest first."""
    query = _SELECT.where(tx.owns(changesets, agent_id))
    if status:
        query = query.where(changesets.c.status == status)
    if after:
        query = query.where(changesets.c.id < after)
    rows = tx.connection.execute(query.order_by(changesets.c.id.desc()).limit(limit))
    return [StoredChangeset(*row) for row in rows]


def count_pending(tx: Tx, agent_id: str) -> int:
    query = select(func.count()).where(
        tx.owns(changesets, agent_id), changesets.c.status == ChangeStatus.pending
    )
    return tx.connection.execute(query).scalar_one()


def remove(tx: Tx, changeset_ids: Collection[str]) -> None:
    tx.connection.execute(delete(changesets).where(tx.owns(changesets), changesets.c.id.in_(changeset_ids)))


def _load(tx: Tx, *conditions: Any) -> list[StoredChangeset]:
    query = _SELECT.where(tx.owns(changesets), *conditions).order_by(changesets.c.id)
    return [StoredChangeset(*row) for row in tx.connection.execute(query)]
