"""Memories that wait for a reviewer. Write only under the lock of their scope."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, insert, select, update

from afterwit.models import MemoryKind
from afterwit.store.database import Tx
from afterwit.store.memories import HELD_COLUMNS, StoredMemory
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import held_memories

_ROW = held_memories.c
_SELECT = select(*HELD_COLUMNS, _ROW.held_for, _ROW.replaces)


@dataclass(frozen=True, slots=True)
class HeldMemory:
    memory: StoredMemory
    held_for: Sequence[str]
    replaces: str | None


def add(tx: Tx, held: HeldMemory) -> None:
    row = {column.name: getattr(held.memory, column.name) for column in HELD_COLUMNS}
    row |= {"sources": list(held.memory.sources), "held_for": list(held.held_for), "replaces": held.replaces}
    tx.connection.execute(insert(held_memories), row | {"tenant_id": tx.tenant_id})


def change(tx: Tx, memory_id: str, **values: object) -> None:
    tx.connection.execute(
        update(held_memories).where(tx.owns(held_memories), _ROW.id == memory_id).values(values)
    )


def remove(tx: Tx, memory_id: str) -> None:
    tx.connection.execute(delete(held_memories).where(tx.owns(held_memories), _ROW.id == memory_id))


def remove_taught_only_by(tx: Tx, scope: ScopeKey, episode_id: str) -> None:
    where = (tx.owns(held_memories, scope.agent_id), _ROW.user_id == scope.user_id)
    tx.connection.execute(delete(held_memories).where(*where, _ROW.sources == [episode_id]))


def get(tx: Tx, memory_id: str) -> HeldMemory | None:
    return next(iter(_load(tx, _SELECT.where(_ROW.id == memory_id))), None)


def saying(tx: Tx, memory: StoredMemory) -> HeldMemory | None:
    """The one with this memory's scope and content."""
    same = (_ROW[name] == getattr(memory, name) for name in ("agent_id", "user_id", "content_key"))
    return next(iter(_load(tx, _SELECT.where(*same))), None)


def page(
    tx: Tx,
    agent_id: str,
    *,
    user_id: str | None,
    kind: MemoryKind | None,
    words: Sequence[str] = (),
    as_of: datetime | None,
    limit: int,
    after: str | None,
) -> list[HeldMemory]:
    """Newest first."""
    query = _SELECT.where(_ROW.agent_id == agent_id)
    query = query.where(*(_ROW.content.icontains(word, autoescape=True) for word in words))
    if user_id is not None:
        query = query.where(_ROW.user_id == user_id)
    if kind is not None:
        query = query.where(_ROW.kind == kind)
    if as_of is not None:
        query = query.where(_ROW.valid_from <= as_of)
    if after is not None:
        query = query.where(_ROW.id < after)
    return _load(tx, query.order_by(_ROW.id.desc()).limit(limit))


def _load(tx: Tx, query: Select[*tuple[Any, ...]]) -> list[HeldMemory]:
    rows = tx.connection.execute(query.where(tx.owns(held_memories))).mappings()
    return [
        HeldMemory(
            StoredMemory(**{c.name: row[c.name] for c in HELD_COLUMNS}), row["held_for"], row["replaces"]
        )
        for row in rows
    ]
