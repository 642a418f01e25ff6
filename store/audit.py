"""Who did what. An entry is written in the transaction of its deed, and holds no user's text or id."""

from sqlalchemy import insert, select

from afterwit.models.admin import AuditEntry
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.tables import audit

_INSERT = insert(audit)


def note(tx: Tx, actor: str, action: str, resource: str, **details: object) -> None:
    entry = {"id": new_id("aud"), "actor": actor, "action": action, "resource": resource, "details": details}
    tx.connection.execute(_INSERT, entry | {"tenant_id": tx.tenant_id})


def page(
    tx: Tx, *, action: str | None, resource: str | None, limit: int, after: str | None
) -> list[AuditEntry]:
    """Newest first."""
    query = select(audit).where(tx.owns(audit))
    if action is not None:
        query = query.where(audit.c.action == action)
    if resource is not None:
        query = query.where(audit.c.resource == resource)
    if after is not None:
        query = query.where(audit.c.id < after)
    rows = tx.connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [AuditEntry.model_validate(row, from_attributes=True) for row in rows]
