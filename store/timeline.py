"""What came before an episode in its session, and before a memory on its subject."""

from sqlalchemy import select

from afterwit.store import episodes, memories, tables
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.memories import StoredMemory


def previous_episode(tx: Tx, episode: StoredEpisode) -> StoredEpisode | None:
    """Of the same agent, user and session."""
    if not episode.session_id:
        return None
    row = tables.episodes.c
    query = select(row.id).where(
        tx.owns(tables.episodes, episode.agent_id),
        row.session_id == episode.session_id,
        row.user_id == episode.scope.user_id,
        row.id < episode.id,
    )
    previous_id = tx.connection.scalar(query.order_by(row.id.desc()).limit(1))
    return episodes.get(tx, previous_id) if previous_id else None


def predecessors(tx: Tx, memory: StoredMemory) -> list[StoredMemory]:
    """The closed memories that this one replaced, or that said the same."""
    row = tables.memories.c
    query = select(row.id).where(
        tx.owns(tables.memories, memory.agent_id),
        row.user_id == memory.user_id,
        row.invalid_at.is_not(None),
        (row.superseded_by == memory.id) | (row.content_key == memory.content_key),
    )
    return memories.with_ids(tx, tx.connection.scalars(query).all())
