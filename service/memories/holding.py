"""Decides which new memories wait for a reviewer."""

from dataclasses import dataclass

from afterwit.learning.lessons import joined_sources
from afterwit.learning.safety import text_findings
from afterwit.models import Governance, MemoryKind
from afterwit.service.core import Core
from afterwit.service.memories.writer import replaceable
from afterwit.service.notices import notify
from afterwit.store import held_memories, memories
from afterwit.store.database import Tx
from afterwit.store.held_memories import HeldMemory
from afterwit.store.memories import StoredMemory


@dataclass(frozen=True)
class Stopped:
    memory_id: str
    is_pending: bool
    """If not, it repeats a live memory, which it may not change."""


class Gate:
    """For one transaction, which has locked the scopes of the memories that it brings."""

    def __init__(self, core: Core, tx: Tx) -> None:
        self._core, self._tx = core, tx
        self._reviews_everything: dict[str, bool] = {}

    def stops(self, memory: StoredMemory, replaces: str | None = None) -> Stopped | None:
        """Holds the memory if it needs review. None means that the caller is to make it live."""
        if not (reasons := self._reasons(memory)):
            return None
        has_effect = replaces is not None and not replaceable(self._tx, memory.scope, replaces).invalid_at
        live = memories.current_by_content(self._tx, memory.scope, [memory.content_key]).get(
            memory.content_key
        )
        if live and not _asks_more(memory, replaces if has_effect else None, live, live.id):
            return Stopped(live.id, is_pending=False)
        return Stopped(self._hold(HeldMemory(memory, reasons, replaces)), is_pending=True)

    def holds_all_of(self, agent_id: str) -> bool:
        if agent_id not in self._reviews_everything:
            self._reviews_everything[agent_id] = self._core.policy.reviews_everything(self._tx, agent_id)
        return self._reviews_everything[agent_id]

    def _reasons(self, memory: StoredMemory) -> list[str]:
        by_policy = [Governance.propose_only.value] if self.holds_all_of(memory.agent_id) else []
        return text_findings(memory.content) + by_policy

    def _hold(self, new: HeldMemory) -> str:
        if known := held_memories.saying(self._tx, new.memory):
            if not _asks_more(new.memory, new.replaces, known.memory, known.replaces):
                sources = joined_sources(new.memory.sources, known.memory.sources)
                said = max(new.memory.valid_from, known.memory.valid_from)
                held_memories.change(self._tx, known.memory.id, sources=sources, valid_from=said)
                return known.memory.id
            # It takes a new id, so that no one approves what they have not seen.
            held_memories.remove(self._tx, known.memory.id)
        held_memories.add(self._tx, new)
        notify(self._core, self._tx, "memory.pending", new.memory.agent_id, new.memory.id)
        return new.memory.id


def _asks_more(repeat: StoredMemory, replaces: str | None, known: StoredMemory, covered: str | None) -> bool:
    """Whether a repeat would make a preference of the known memory, or replace another one than `covered`."""
    return repeat.kind == MemoryKind.preference != known.kind or replaces not in (None, covered)
