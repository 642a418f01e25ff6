from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from afterwit.api.dependencies import Admin, GatewayDep, Page
from afterwit.models.admin import AuditEntry, Delivery, DeliveryStatus, Erasure, Purged
from afterwit.models.fields import CallerId, UserId
from afterwit.service import audit, retention, users, webhooks

router = APIRouter(prefix="/v1", tags=["admin"])


class AuditFilter(Page):
    action: CallerId | None = None
    resource: CallerId | None = None


class DeliveryFilter(Page):
    status: DeliveryStatus | None = None


@router.get("/admin/audit")
async def list_audit(
    wanted: Annotated[AuditFilter, Query()], caller: Admin, gateway: GatewayDep
) -> list[AuditEntry]:
    """List who did what, newest first."""
    return await gateway.run(audit.list_entries, caller, **wanted.model_dump())


@router.get("/admin/webhook-deliveries")
async def list_deliveries(
    wanted: Annotated[DeliveryFilter, Query()], caller: Admin, gateway: GatewayDep
) -> list[Delivery]:
    """List the webhooks and what became of each, newest first."""
    return await gateway.run(webhooks.list_deliveries, caller, **wanted.model_dump())


@router.post("/admin/webhook-deliveries/{delivery_id}/retry", status_code=202)
async def retry_delivery(delivery_id: CallerId, caller: Admin, gateway: GatewayDep) -> Delivery:
    """Send a webhook again, under the same delivery id."""
    return await gateway.run(webhooks.retry, caller, delivery_id)


@router.post("/admin/purge")
async def purge(caller: Admin, gateway: GatewayDep) -> Purged:
    """Apply retention to the tenant now, for a few seconds at most. Ask again while `has_more` is true."""
    return await gateway.run(retention.purge, caller)


@router.get("/admin/users/{user_id:path}", response_class=StreamingResponse)
async def export_user(user_id: UserId, caller: Admin, gateway: GatewayDep) -> StreamingResponse:
    """Export all that is held about a user, for every agent, as JSON Lines of `{table, row}`."""
    lines = await gateway.run(users.export_user, caller, user_id)
    return StreamingResponse(lines, media_type="application/x-ndjson")


@router.delete("/admin/users/{user_id:path}")
async def erase_user(user_id: UserId, caller: Admin, gateway: GatewayDep) -> Erasure:
    """Erase a user for every agent, with the rules, topics and packs that rest on their runs."""
    return await gateway.run(users.erase_user, caller, user_id)
