"""Who did what. An entry is written in the transaction of its deed, and holds no user's text or id."""

from sqlalchemy import insert

from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.tables import audit

_INSERT = insert(audit)


def note(tx: Tx, actor: str, action: str, resource: str, **details: object) -> None:
    entry = {"id": new_id("aud"), "actor": actor, "action": action, "resource": resource, "details": details}
    tx.connection.execute(_INSERT, entry | {"tenant_id": tx.tenant_id})
