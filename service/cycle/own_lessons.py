"""Lessons that are served to one user only. They are stored as that user's memories."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from afterwit.retrieval.embedder import searchable
from afterwit.service.core import Core
from afterwit.service.memories.holding import Gate
from afterwit.store import held_memories, memories, scopes
from afterwit.store.database import Tx
from afterwit.store.memories import StoredMemory


@dataclass
class OwnLessons:
    """Users' own lessons as they stand and as they should, each by its user and content."""

    stored: dict[tuple[str, str], StoredMemory]
    due: dict[tuple[str, str], StoredMemory]
    supported: set[str]
    """The ids of the stored ones whose runs still show their pattern."""


def publish_own(core: Core, tx: Tx, own: OwnLessons) -> Counter[str]:
    added = [memory for key, memory in own.due.items() if key not in own.stored]
    retired = [memory for key, memory in own.stored.items() if key not in own.due]
    attested = [
        replace(memory, sources=own.due[key].sources, valid_from=own.due[key].valid_from)
        for key, memory in own.stored.items()
        if key in own.due and set(memory.sources) != set(own.due[key].sources)
    ]
    revisions = scopes.advance(tx, (memory.scope for memory in added + retired + attested))
    if not revisions:
        return Counter()
    # Read under the lock, since a reviewer may have approved, rewritten or deleted any of them.
    ids = [memory.id for memory in retired + attested]
    live = {memory.id for memory in memories.with_ids(tx, ids) if memory.invalid_at is None}
    gate = Gate(core, tx)
    # What a reviewer approved does not give way to a rewording or a shared rule that no one has approved yet.
    staying = [
        each for each in retired if each.id in live & own.supported and gate.holds_all_of(each.agent_id)
    ]
    retired = [each for each in retired if each not in staying]
    earlier = {(memory.user_id, memory.pattern): memory.id for memory in staying}
    added = [
        each
        for each in added
        if not memories.was_dismissed(tx, each)
        and not gate.stops(each, earlier.get((each.user_id, each.pattern)))
    ]
    successors = {(memory.user_id, memory.pattern): memory.id for memory in added}
    for memory in retired:
        if memory.id in live:
            successor_id = successors.get((memory.user_id, memory.pattern))
            memories.close(tx, memory, datetime.now(UTC), successor_id, revisions[memory.scope])
        else:
            held_memories.remove(tx, memory.id)
    for memory in attested:
        evidence = {"sources": list(memory.sources), "valid_from": memory.valid_from}
        if memory.id in live:
            memories.change(tx, memory.id, revisions[memory.scope], **evidence)
        else:
            held_memories.change(tx, memory.id, **evidence)
    for memory, indexed in zip(
        added, searchable(core.embedder, [memory.content for memory in added]), strict=True
    ):
        memories.add(tx, [(memory, indexed)], revisions[memory.scope])
    return +Counter(own_lessons_added=len(added), own_lessons_retired=len(retired))
