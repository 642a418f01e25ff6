"""Takes back what a run taught a scope, once the run turns out to be another user's or agent's."""

from afterwit.service.consulting.profiles import drop_from_profile
from afterwit.service.core import Core
from afterwit.store import held_memories, memories, scopes, timeline
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.ids import is_older
from afterwit.store.memories import StoredMemory


def retract_memories(core: Core, tx: Tx, episode: StoredEpisode) -> None:
    """What the run only repeated stays, and what its memories replaced or were merged with holds again."""
    if (revision := scopes.advance_existing(tx, episode.scope)) is None:
        return
    held_memories.remove_taught_only_by(tx, episode.scope, episode.id)
    gone: dict[str, StoredMemory] = {}
    # Oldest first, so that the parts of a merge come before it.
    for memory in sorted(memories.citing(tx, episode.scope, [episode.id]), key=lambda each: each.id):
        others = [source for source in memory.sources if source != episode.id]
        is_merged_from_it = any(part.superseded_by == memory.id for part in gone.values())
        if is_older(episode.id, memory.id) and (is_merged_from_it or not others):
            gone[memory.id] = memory
        else:
            memories.change(tx, memory.id, revision, sources=others)
    for memory_id in gone:
        memories.delete(tx, memory_id, revision, core.embedder.model)
        memories.change(tx, memory_id, revision, dismissed_at=None)  # No one has turned its words down.
    for memory in gone.values():
        heir_id = memory.superseded_by
        while heir_id in gone:
            heir_id = gone[heir_id].superseded_by
        for earlier in timeline.predecessors(tx, memory):
            if earlier.superseded_by == memory.id and not earlier.pattern:
                _hand_over(tx, earlier, heir_id, revision)
    if gone and episode.user_id:
        drop_from_profile(core, tx, episode.scope, set(gone))


def _hand_over(tx: Tx, replaced: StoredMemory, heir_id: str | None, revision: int) -> None:
    if heir_id or memories.current_by_content(tx, replaced.scope, [replaced.content_key]):
        memories.change(tx, replaced.id, revision, superseded_by=heir_id)
    else:
        memories.change(tx, replaced.id, revision, superseded_by=None, invalid_at=None)
