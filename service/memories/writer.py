"""Puts memories in their place in time: as new, as a repeat, or as a replacement."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from afterwit.learning.digests import digest
from afterwit.learning.lessons import joined_sources
from afterwit.learning.words import normalized
from afterwit.models import MemoryKind
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.store import memories, timeline
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Consultation
from afterwit.store.scopes import ScopeKey, Searchable

_RIVAL_SIMILARITY = 0.5


def new_memory(scope: ScopeKey, kind: MemoryKind, content: str, valid_from: datetime) -> StoredMemory:
    return StoredMemory(new_id("mem"), *scope, kind, content, digest(normalized(content)), valid_from)


class ScopeWriter:
    """Adds memories to one locked scope. Nothing is deleted: what is replaced is closed."""

    def __init__(
        self, tx: Tx, scope: ScopeKey, revision: int, expected: Sequence[StoredMemory], *, for_model: bool
    ) -> None:
        self._tx, self._scope, self._revision = tx, scope, revision
        self._current = memories.current_by_content(tx, scope, {memory.content_key for memory in expected})
        self._consultation = Consultation.waiting if for_model else None
        self._unwritten: list[tuple[StoredMemory, Searchable]] = []

    def save(self, memory: StoredMemory, indexed: Searchable, replaces: str | None = None) -> str:
        if replaces is None:
            return self._add(memory, indexed)
        self.flush()
        replaced = replaceable(self._tx, self._scope, replaces)
        # Other replacements may have come first; this one follows them.
        while replaced.superseded_by and (successor := memories.get(self._tx, replaced.superseded_by)):
            if successor.content_key == memory.content_key:
                is_earlier = not successor.invalid_at and memory.valid_from < successor.valid_from
                # Unless it gives an earlier date, this is a retry of a request that succeeded.
                return self._add(memory, indexed) if is_earlier else successor.id
            replaced = successor
        if replaced.invalid_at or replaced.content_key == memory.content_key:
            return self._add(memory, indexed)
        if memory.valid_from < replaced.valid_from:
            return self._add_before(replaced, memory, indexed)
        memory_id = self._add(memory, indexed)
        memories.close(self._tx, replaced, memory.valid_from, memory_id, self._revision)
        self._current.pop(replaced.content_key, None)
        return memory_id

    def flush(self) -> None:
        memories.add(self._tx, self._unwritten, self._revision)
        self._unwritten.clear()

    def _add(self, memory: StoredMemory, indexed: Searchable) -> str:
        known = self._current.setdefault(memory.content_key, memory)
        if known is memory:
            self._unwritten.append((replace(memory, consultation=self._consultation), indexed))
            return known.id
        if memory.kind == MemoryKind.preference != known.kind:
            known = self._amend(known, kind=memory.kind, consultation=self._consultation)
        if memory.sources:
            known = self._amend(known, sources=joined_sources(memory.sources, known.sources))
        if memory.valid_from > known.valid_from:
            self._reaffirm(known, indexed, memory.valid_from)
        elif memory.valid_from < known.valid_from:
            self._backdate(known, memory, indexed)
        return known.id

    def _amend(self, known: StoredMemory, **values: Any) -> StoredMemory:
        self.flush()
        memories.change(self._tx, known.id, self._revision, **values)
        self._current[known.content_key] = amended = replace(known, **values)
        return amended

    def _add_before(self, newer: StoredMemory, memory: StoredMemory, indexed: Searchable) -> str:
        """A replacement that is dated earlier than what it names goes straight to history."""
        if known := memories.same_statement(self._tx, memory):
            return known.id
        closed = replace(memory, invalid_at=newer.valid_from, superseded_by=newer.id)
        self._unwritten.append((closed, indexed))
        return closed.id

    def _reaffirm(self, known: StoredMemory, indexed: Searchable, at: datetime) -> None:
        """Said again after a rival, a memory is the newest word on its subject. It keeps its id."""
        self.flush()
        if memories.has_neighbour_between(self._tx, known, indexed, at, _RIVAL_SIMILARITY):
            earlier = replace(
                known, id=new_id("mem"), invalid_at=at, superseded_by=known.id, consultation=None
            )
            self._unwritten.append((earlier, indexed))
            self._amend(known, valid_from=at, consultation=self._consultation)

    def _backdate(self, known: StoredMemory, repeat: StoredMemory, indexed: Searchable) -> None:
        """A repeat shows that a memory held earlier. If a rival came in between, that period goes to history."""
        self.flush()
        since = repeat.valid_from
        past = timeline.predecessors(self._tx, known)
        if any(each.content_key == known.content_key and each.holds_at(since) for each in past):
            return
        later = [each.valid_from for each in past if each.valid_from > since]
        if later or memories.has_neighbour_between(
            self._tx, repeat, indexed, known.valid_from, _RIVAL_SIMILARITY
        ):
            until = min(later, default=known.valid_from)
            self._unwritten.append((replace(repeat, invalid_at=until, superseded_by=known.id), indexed))
        else:
            self._amend(known, valid_from=since)


def replaceable(tx: Tx, scope: ScopeKey, memory_id: str) -> StoredMemory:
    memory = memories.get(tx, memory_id)
    if memory and memory.scope == scope:
        return memory
    if memory and memory.scope == ScopeKey(scope.agent_id):
        raise ConflictError(
            "`replaces` names a memory of all the agent's users; one user's cannot replace it."
        )
    raise NotFoundError("`replaces` names no memory of this agent and user.")
