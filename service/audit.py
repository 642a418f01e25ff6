"""Who did what."""

from afterwit.models.admin import AuditEntry
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import audit


def note_deed(core: Core, /, caller: Caller, action: str, resource: str, **details: object) -> None:
    """Audits an action that is taken in Temporal, and so has no transaction to share."""
    with core.database.autocommit(caller.tenant_id) as tx:
        audit.note(tx, caller.actor, action, resource, **details)


def list_entries(
    core: Core, caller: Caller, *, action: str | None, resource: str | None, limit: int, after: str | None
) -> list[AuditEntry]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return audit.page(tx, action=action, resource=resource, limit=limit, after=after)
