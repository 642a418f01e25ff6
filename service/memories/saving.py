"""Memories that a caller saves."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from afterwit.learning.redaction import redact
from afterwit.models import MemoryIds, MemoryIn
from afterwit.retrieval.embedder import searchable
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.memories.holding import Gate
from afterwit.service.memories.writer import ScopeWriter, new_memory
from afterwit.store import scopes
from afterwit.store.scopes import ScopeKey


def remember(core: Core, caller: Caller, batch: Sequence[MemoryIn]) -> MemoryIds:
    """Saves all of the memories or none, and gives their ids in order. A repeat gives the existing id."""
    contents = [redact(request.content) for request in batch]
    indexed = searchable(core.hurried.embedder if len(batch) == 1 else core.embedder, contents)
    positions: defaultdict[ScopeKey, list[int]] = defaultdict(list)
    for position, request in enumerate(batch):
        positions[ScopeKey.of(request.scope.agent_id, request.scope.user_id)].append(position)
    ids, pending, known = [""] * len(batch), set(), set()
    with core.database.transaction(caller.tenant_id) as tx:
        revisions, gate = scopes.advance(tx, positions), Gate(core, tx)
        now = datetime.now(UTC)  # Taken under the lock, so that times follow the order of the writes.
        for scope, in_scope in positions.items():
            new = {
                at: new_memory(scope, batch[at].kind, contents[at], batch[at].valid_from or now)
                for at in in_scope
            }
            writer = ScopeWriter(
                tx, scope, revisions[scope], list(new.values()), for_model=core.model is not None
            )
            for at, memory in new.items():
                stopped = gate.stops(memory, batch[at].replaces)
                ids[at] = (
                    stopped.memory_id if stopped else writer.save(memory, indexed[at], batch[at].replaces)
                )
                if stopped and stopped.is_pending:
                    pending.add(stopped.memory_id)
                elif ids[at] != memory.id:
                    known.add(ids[at])
            writer.flush()
    return MemoryIds(memory_ids=ids, pending=sorted(pending), known=sorted(known))
