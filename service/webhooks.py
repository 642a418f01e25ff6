"""What a webhook says, and the record of its delivery."""

import hmac
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from afterwit.models.admin import Delivery, DeliveryStatus
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.service.memories.listing import describe, describe_held
from afterwit.service.skills.review import read_proposal
from afterwit.store import audit, deliveries, errands, held_memories, memories
from afterwit.store.database import Tx

_HEADER_PREFIXES = ("X-Afterwit", "X-Myelinate")
_MEMORY_FIELDS = {"agent_id", "user_id", "kind", "content", "status", "sources", "held_for"}


@dataclass(frozen=True)
class Notice:
    body: bytes
    headers: dict[str, str]


def compose(core: Core, tenant_id: str, delivery_id: str, secret: str | None) -> Notice | None:
    """From the object as it is now. None if there is nothing to send."""
    event, _, object_id = delivery_id.partition(":")
    read = _memory if event == "memory.pending" else _proposal
    data = read(core, tenant_id, object_id)
    with core.database.autocommit(tenant_id) as tx:
        if not _is_pending(tx, delivery_id):
            return None
        if data is None:
            deliveries.set_status(tx, delivery_id, DeliveryStatus.skipped)
            return None
    data["tenant_id"] = tenant_id
    body = to_json({"event": event, "delivery_id": delivery_id, "sent_at": datetime.now(UTC), "data": data})
    fields = {"Event": event, "Delivery": delivery_id}
    if secret:
        fields["Signature"] = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    headers = {f"{prefix}-{name}": value for prefix in _HEADER_PREFIXES for name, value in fields.items()}
    return Notice(body, headers | {"Content-Type": "application/json"})


def count_attempt(core: Core, tenant_id: str, delivery_id: str, error: str | None) -> None:
    with core.database.autocommit(tenant_id) as tx:
        deliveries.count_attempt(tx, delivery_id, error)


def give_up(core: Core, tenant_id: str, delivery_id: str) -> None:
    with core.database.autocommit(tenant_id) as tx:
        if _is_pending(tx, delivery_id):
            deliveries.set_status(tx, delivery_id, DeliveryStatus.failed)


def list_deliveries(
    core: Core, caller: Caller, *, status: DeliveryStatus | None, limit: int, after: str | None
) -> list[Delivery]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return deliveries.page(tx, status=status, limit=limit, after=_found(tx, after) if after else None)


def retry(core: Core, caller: Caller, delivery_id: str) -> Delivery:
    if core.policy.webhook is None:
        raise ConflictError("There is nowhere to send it: AFTERWIT_WEBHOOK_URL is not set.")
    with core.database.transaction(caller.tenant_id) as tx:
        delivery = _found(tx, delivery_id)
        if delivery.status == DeliveryStatus.pending:
            raise ConflictError("This delivery is still being tried.")
        deliveries.set_status(tx, delivery_id, DeliveryStatus.pending)
        errands.ask(tx, errands.Kind.deliver_webhook, delivery.agent_id, delivery_id)
        audit.note(tx, caller.actor, "webhook.retried", delivery_id, agent_id=delivery.agent_id)
        return _found(tx, delivery_id)


def _found(tx: Tx, delivery_id: str) -> Delivery:
    if (delivery := deliveries.get(tx, delivery_id)) is None:
        raise NotFoundError("No such webhook delivery.")
    return delivery


def _is_pending(tx: Tx, delivery_id: str) -> bool:
    delivery = deliveries.get(tx, delivery_id)
    return delivery is not None and delivery.status == DeliveryStatus.pending


def _proposal(core: Core, tenant_id: str, changeset_id: str) -> dict[str, Any] | None:
    try:
        return read_proposal(core, Caller(tenant_id, "webhook"), changeset_id).model_dump()
    except NotFoundError:
        return None


def _memory(core: Core, tenant_id: str, memory_id: str) -> dict[str, Any] | None:
    with core.database.autocommit(tenant_id) as tx:
        if held := held_memories.get(tx, memory_id):
            memory = describe_held(held)
        elif approved := memories.get(tx, memory_id):
            memory = describe(approved)
        else:
            return None
    approve_url = f"/v1/memories/{memory_id}/approve"
    return {"memory_id": memory_id, **memory.model_dump(include=_MEMORY_FIELDS), "approve_url": approve_url}
