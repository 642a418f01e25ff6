"""Memories as an operator sees them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from afterwit.models import Memory, MemoryKind
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import held_memories, memories
from afterwit.store.held_memories import HeldMemory
from afterwit.store.memories import StoredMemory


def list_memories(
    core: Core,
    caller: Caller,
    agent_id: str,
    *,
    status: Literal["active", "pending"],
    user_id: str | None,
    kind: MemoryKind | None,
    words: Sequence[str] = (),
    as_of: datetime | None,
    include_history: bool,
    limit: int,
    after: str | None,
) -> list[Memory]:
    with core.database.autocommit(caller.tenant_id) as tx:
        if status == "pending":
            held = held_memories.page(
                tx, agent_id, user_id=user_id, kind=kind, words=words, as_of=as_of, limit=limit, after=after
            )
            return [describe_held(each) for each in held]
        found = memories.page(
            tx,
            agent_id,
            user_id=user_id,
            kind=kind,
            words=words,
            as_of=as_of,
            include_history=include_history,
            limit=limit,
            after=after,
        )
    return [describe(memory) for memory in found]


def describe(memory: StoredMemory) -> Memory:
    described = Memory.model_validate(memory, from_attributes=True)
    described.user_id = memory.user_id or None
    return described


def describe_held(held: HeldMemory) -> Memory:
    pending = {"status": "pending", "held_for": list(held.held_for), "replaces": held.replaces}
    return describe(held.memory).model_copy(update=pending)
