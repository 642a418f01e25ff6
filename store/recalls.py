"""The log of what each recall served, which a run's outcome later labels."""

from collections.abc import Sequence

from sqlalchemy import func, insert, or_, select, update

from afterwit.store.database import Tx
from afterwit.store.records import Served
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import recalls

# Losing the last few entries in a crash costs only their credit, so a recall does not wait for the disk.
_INSERT = insert(recalls).returning(func.set_config("synchronous_commit", "off", True))


def log(tx: Tx, recall_id: str, scope: ScopeKey, query: str, served: Served) -> None:
    row = {"id": recall_id, "tenant_id": tx.tenant_id, **scope._asdict(), "query": query, "served": served}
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


def claimed(tx: Tx, recall_ids: Sequence[str]) -> dict[str, Served]:
    """What each of the recalls served, by the id of the run that claimed it."""
    query = select(recalls.c.episode_id, recalls.c.served).where(
        tx.owns(recalls), recalls.c.id.in_(recall_ids)
    )
    return {row.episode_id: row.served for row in tx.connection.execute(query)}


def exists(tx: Tx, recall_id: str) -> bool:
    return tx.connection.scalar(select(1).where(tx.owns(recalls), recalls.c.id == recall_id)) is not None
