from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from afterwit.store.database import Tx
from afterwit.store.tables import teacher_artifacts as artifacts


@dataclass(frozen=True)
class StoredArtifact:
    id: str
    kind: str
    content: str | None
    task: str | None
    block_id: str | None
    memory_id: str | None
    observed_at: datetime


_COLUMNS = tuple(artifacts.c[name] for name in StoredArtifact.__dataclass_fields__)


def put(tx: Tx, agent_id: str, artifact: StoredArtifact) -> None:
    statement = insert(artifacts).values(tenant_id=tx.tenant_id, agent_id=agent_id, **vars(artifact))
    tx.connection.execute(
        statement.on_conflict_do_update(constraint=artifacts.primary_key, set_=vars(artifact))
    )


def get(tx: Tx, agent_id: str, artifact_id: str) -> StoredArtifact | None:
    row = tx.connection.execute(
        select(*_COLUMNS).where(tx.owns(artifacts, agent_id), artifacts.c.id == artifact_id)
    ).first()
    return StoredArtifact(*row) if row else None


def all_of(tx: Tx, agent_id: str) -> list[StoredArtifact]:
    """Oldest first."""
    query = select(*_COLUMNS).where(tx.owns(artifacts, agent_id)).order_by(artifacts.c.observed_at)
    return [StoredArtifact(*row) for row in tx.connection.execute(query)]


def remove(tx: Tx, agent_id: str, artifact_id: str) -> None:
    tx.connection.execute(
        delete(artifacts).where(tx.owns(artifacts, agent_id), artifacts.c.id == artifact_id)
    )


def count(tx: Tx, agent_id: str) -> int:
    return tx.connection.execute(select(func.count()).where(tx.owns(artifacts, agent_id))).scalar_one()
