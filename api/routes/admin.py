from typing import Annotated

from fastapi import APIRouter, Query

from afterwit.api.dependencies import Admin, GatewayDep, Page
from afterwit.models.admin import AuditEntry, Delivery, DeliveryStatus
from afterwit.models.fields import CallerId
from afterwit.service import audit, webhooks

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
