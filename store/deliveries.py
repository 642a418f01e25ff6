"""Webhooks: those still to be sent, and what became of the others."""

from sqlalchemy.dialects.postgresql import insert

from afterwit.store.database import Tx
from afterwit.store.tables import deliveries


def add(tx: Tx, delivery_id: str, agent_id: str) -> bool:
    """Whether it is new."""
    row = {"tenant_id": tx.tenant_id, "id": delivery_id, "agent_id": agent_id, "status": "pending"}
    statement = insert(deliveries).values(row).on_conflict_do_nothing().returning(deliveries.c.id)
    return tx.connection.scalar(statement) is not None
