"""Everything that is stored under one user's id, in whichever table."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, Text, cast, delete, func, select, union, update

from afterwit.models import ChangeStatus
from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import (
    agents,
    api_keys,
    changesets,
    episodes,
    evidence,
    examples,
    held_memories,
    memories,
    metadata,
    pack_files,
    packs,
    recalls,
    scopes,
    topics,
    workspace_files,
)
from afterwit.store.types import Embedding

ERASED = (episodes, recalls, memories, held_memories, workspace_files, scopes)
_ROWS_AT_ONCE = 200


def agent_ids(tx: Tx, user_id: str) -> list[str]:
    """A user's memories and files always have a scope; their runs and recalls need none."""
    found = (select(table.c.agent_id).where(_of(tx, table, user_id)) for table in (scopes, episodes, recalls))
    return sorted(tx.connection.scalars(union(*found)))


def lock_episodes(tx: Tx, scope: ScopeKey) -> Sequence[str]:
    query = select(episodes.c.id).where(_in(tx, episodes, scope)).order_by(episodes.c.id)
    return tx.connection.scalars(query.with_for_update()).all()


def topic_ids(tx: Tx, scope: ScopeKey) -> Sequence[str]:
    """Of the topics that the user's tasks help to describe."""
    query = select(examples.c.topic_id).join_from(examples, episodes).where(_in(tx, episodes, scope))
    return tx.connection.scalars(query.distinct()).all()


def has_taught_router(tx: Tx, scope: ScopeKey) -> bool:
    labelled = select(1).where(_in(tx, recalls, scope), recalls.c.labelled_at.is_not(None))
    return tx.connection.scalar(labelled.limit(1)) is not None


def remove(tx: Tx, scope: ScopeKey) -> dict[str, int]:
    """Gives how many rows of each kind went. Findings, examples and exposures go with their runs and recalls."""
    runs = select(episodes.c.id).where(_in(tx, episodes, scope))
    tx.connection.execute(delete(evidence).where(tx.owns(evidence), evidence.c.episode_id.in_(runs)))
    tx.connection.execute(delete(memories).where(_in(tx, memories, scope), memories.c.is_deleted))
    gone = {
        table: tx.connection.execute(delete(table).where(_in(tx, table, scope))).rowcount for table in ERASED
    }
    return {
        "episodes": gone[episodes],
        "recalls": gone[recalls],
        "memories": gone[memories] + gone[held_memories],
    }


def remove_refused_changes(tx: Tx, agent_id: str, episode_ids: Sequence[str]) -> None:
    """Those that were rejected or failed still quote what these runs taught, perhaps for a skill never made."""
    refused = changesets.c.status.in_((ChangeStatus.rejected, ChangeStatus.failed))
    citing = changesets.c.episode_ids.overlap(episode_ids)
    tx.connection.execute(delete(changesets).where(tx.owns(changesets, agent_id), refused, citing))


def remove_topic(tx: Tx, topic_id: str) -> None:
    tx.connection.execute(delete(topics).where(tx.owns(topics), topics.c.id == topic_id))


def remove_packs(tx: Tx, agent_id: str) -> None:
    for table in (packs, pack_files):
        tx.connection.execute(delete(table).where(tx.owns(table, agent_id)))
    tx.connection.execute(update(agents).where(tx.owns(agents, agent_id)).values(last_trained_at=None))


def rows_as_json(tx: Tx, user_id: str) -> Iterator[tuple[str, Sequence[str]]]:
    """A few rows at a time, with their table's name. It needs a transaction."""
    naming = [table.c.user_id for table in metadata.sorted_tables if "user_id" in table.c]
    for owner in (*naming, api_keys.c.bound_user_id):
        table = owner.table
        row = select(*filter(_is_exported, table.c)).where(tx.owns(table), owner == user_id).subquery()
        query = select(cast(func.to_jsonb(row.table_valued()), Text)).select_from(row)
        for rows in tx.connection.scalars(query.execution_options(yield_per=_ROWS_AT_ONCE)).partitions():
            yield table.name, rows


def _is_exported(column: Column[Any]) -> bool:
    return not isinstance(column.type, Embedding) and column is not api_keys.c.secret_hash


def _of(tx: Tx, table: Table, user_id: str) -> ColumnElement[bool]:
    return tx.owns(table) & (table.c.user_id == user_id)


def _in(tx: Tx, table: Table, scope: ScopeKey) -> ColumnElement[bool]:
    return _of(tx, table, scope.user_id) & (table.c.agent_id == scope.agent_id)
