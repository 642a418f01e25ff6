"""The log of what each recall served. With its run's label, a row is what the router learns from."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, case, func, or_, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.digests import digest
from afterwit.learning.labels import Label
from afterwit.learning.packs.files import encode
from afterwit.models import LabelEvent
from afterwit.store.database import Tx
from afterwit.store.exposures import relabel_recalls
from afterwit.store.records import Served
from afterwit.store.scopes import ScopeKey, Searchable
from afterwit.store.tables import episodes, recalls

_LEARNED_FROM_QUERY = 2000
# Losing the last few entries in a crash costs only their credit, so a recall does not wait for the disk.
_INSERT = insert(recalls).returning(func.set_config("synchronous_commit", "off", True))


class LoggedRecall(NamedTuple):
    id: str
    user_id: str
    episode_id: str | None
    served: Served
    versions: dict[str, int]
    is_held_out: bool


def log(
    tx: Tx,
    recall_id: str,
    scope: ScopeKey,
    query: str | Searchable,
    served: Served,
    *,
    versions: dict[str, int],
    is_held_out: bool,
) -> None:
    """Of a `Searchable`, only the vector is kept."""
    asked = (
        {"query": query[:_LEARNED_FROM_QUERY]}
        if isinstance(query, str)
        else {"query": "", "embedding": query.embedding, "embedding_model": query.embedding_model}
    )
    row = {
        "id": recall_id,
        "tenant_id": tx.tenant_id,
        **scope._asdict(),
        **asked,
        "served": served,
        "versions": versions,
        "is_held_out": is_held_out,
    }
    tx.connection.execute(_INSERT, row)


def claim(tx: Tx, recall_id: str, scope: ScopeKey, episode_id: str) -> Served | None:
    """What the recall served, if it was this agent's and user's and no other run has quoted it first."""
    return tx.connection.scalars(
        update(recalls)
        .where(
            tx.owns(recalls, scope.agent_id),
            recalls.c.id == recall_id,
            recalls.c.user_id == scope.user_id,
            or_(recalls.c.episode_id.is_(None), recalls.c.episode_id == episode_id),
        )
        .values(episode_id=episode_id)
        .returning(recalls.c.served)
    ).first()


def stand_in(tx: Tx, scope: ScopeKey, episode_id: str, task: str) -> None:
    """For a run that loaded skills with no recall: its task takes the place of a query."""
    row = {"id": episode_id, "episode_id": episode_id, "query": task, "served": Served({}, [], [], None)}
    arrived = select(episodes.c.kept_since).where(tx.owns(episodes), episodes.c.id == episode_id)
    statement = insert(recalls).values(
        tenant_id=tx.tenant_id, kept_since=arrived.scalar_subquery(), **scope._asdict(), **row
    )
    tx.connection.execute(statement.on_conflict_do_nothing())


def set_label(tx: Tx, episode_id: str, label: Label, loaded: Sequence[str] | None = None) -> None:
    """Learning from a run again leaves its place in time alone, unless its label has changed."""
    # With no time, a held-out run's label counts for the lift and is no event for the router.
    labelled_at = case((~recalls.c.is_held_out, func.clock_timestamp()))
    values = {"reward": label.reward, "label_source": label.source, "labelled_at": labelled_at}
    changed = recalls.c.reward.is_distinct_from(label.reward) | recalls.c.label_source.is_distinct_from(
        label.source
    )
    statement = update(recalls).where(tx.owns(recalls), recalls.c.episode_id == episode_id, changed)
    relabel_recalls(tx, statement.values(values if loaded is None else values | {"loaded": list(loaded)}))


def claimed(tx: Tx, recall_ids: Sequence[str]) -> dict[str, Served]:
    """What each of the recalls served, by the id of the run that claimed it."""
    query = select(recalls.c.episode_id, recalls.c.served).where(
        tx.owns(recalls), recalls.c.id.in_(recall_ids)
    )
    return {row.episode_id: row.served for row in tx.connection.execute(query)}


def with_ids(tx: Tx, agent_id: str, recall_ids: Collection[str]) -> dict[str, LoggedRecall]:
    query = select(*(recalls.c[name] for name in LoggedRecall._fields)).where(
        tx.owns(recalls, agent_id), recalls.c.id.in_(recall_ids)
    )
    return {row.id: LoggedRecall(*row) for row in tx.connection.execute(query)}


def exists(tx: Tx, recall_id: str) -> bool:
    return tx.connection.scalar(select(1).where(tx.owns(recalls), recalls.c.id == recall_id)) is not None


def newest_labelled(tx: Tx, agent_id: str, limit: int) -> list[LabelEvent]:
    return _events(
        tx, _labelled(tx, agent_id).order_by(recalls.c.labelled_at.desc(), recalls.c.id.desc()).limit(limit)
    )


def labelled_after(tx: Tx, agent_id: str, after: LabelEvent | None, limit: int) -> list[LabelEvent]:
    query, order = _labelled(tx, agent_id), (recalls.c.labelled_at, recalls.c.id)
    if after is not None:
        query = query.where(tuple_(*order) > (after.at, after.id))
    return _events(tx, query.order_by(*order).limit(limit))


def _labelled(tx: Tx, agent_id: str) -> Select[*tuple[Any, ...]]:
    columns = (
        recalls.c[name]
        for name in ("id", "labelled_at", "served", "loaded", "reward", "label_source", "user_id")
    )
    query = func.left(recalls.c.query, _LEARNED_FROM_QUERY).label("query")
    return select(*columns, query, recalls.c.embedding, recalls.c.embedding_model).where(
        tx.owns(recalls, agent_id), recalls.c.labelled_at.is_not(None)
    )


def _events(tx: Tx, query: Select[*tuple[Any, ...]]) -> list[LabelEvent]:
    return [
        LabelEvent(
            id=row.id,
            at=row.labelled_at,
            query=row.query,
            vector=None if row.embedding is None else encode(row.embedding),
            embedder=row.embedding_model,
            skills=list(row.served.skills),
            listed=row.served.listed,
            loaded=row.loaded,
            memories=row.served.memories,
            reward=row.reward,
            source=row.label_source,
            witness=digest(tx.tenant_id, row.user_id)[:12] if row.user_id else row.id,
        )
        for row in tx.connection.execute(query)
    ]
