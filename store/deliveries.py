"""Webhooks: those still to be sent, and what became of the others."""

from sqlalchemy import func, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.models.admin import Delivery, DeliveryStatus
from afterwit.store.database import Tx
from afterwit.store.tables import deliveries


def add(tx: Tx, delivery_id: str, agent_id: str) -> bool:
    """Whether it is new."""
    row = {
        "tenant_id": tx.tenant_id,
        "id": delivery_id,
        "agent_id": agent_id,
        "status": DeliveryStatus.pending,
    }
    statement = insert(deliveries).values(row).on_conflict_do_nothing().returning(deliveries.c.id)
    return tx.connection.scalar(statement) is not None


def get(tx: Tx, delivery_id: str) -> Delivery | None:
    query = select(deliveries).where(tx.owns(deliveries), deliveries.c.id == delivery_id)
    row = tx.connection.execute(query).first()
    return Delivery.model_validate(row, from_attributes=True) if row else None


def page(tx: Tx, *, status: DeliveryStatus | None, limit: int, after: Delivery | None) -> list[Delivery]:
    """Newest first."""
    row = deliveries.c
    query = select(deliveries).where(tx.owns(deliveries))
    if status is not None:
        query = query.where(row.status == status)
    if after is not None:
        query = query.where(tuple_(row.created_at, row.id) < (after.created_at, after.id))
    found = tx.connection.execute(query.order_by(row.created_at.desc(), row.id.desc()).limit(limit))
    return [Delivery.model_validate(each, from_attributes=True) for each in found]


def count_attempt(tx: Tx, delivery_id: str, error: str | None) -> None:
    outcome = {} if error else {"status": DeliveryStatus.delivered, "delivered_at": func.now()}
    _change(tx, delivery_id, attempts=deliveries.c.attempts + 1, last_error=error, **outcome)


def set_status(tx: Tx, delivery_id: str, status: DeliveryStatus) -> None:
    _change(tx, delivery_id, status=status)


def _change(tx: Tx, delivery_id: str, **values: object) -> None:
    tx.connection.execute(
        update(deliveries).where(tx.owns(deliveries), deliveries.c.id == delivery_id).values(values)
    )
