"""`audit` and `webhooks`. These commands need a key with the `admin` scope."""

import json
from typing import Annotated

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.models.admin import AuditEntry, Delivery, DeliveryStatus
from afterwit.runtime.cli.output import note, show_json, show_result, show_table, when
from afterwit.runtime.cli.remote import AsJson, Row, Tenant, call, client_command

Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")]
After = Annotated[str | None, typer.Option(metavar="ID", help="List those older than this one.")]

_DELIVERIES = "/v1/admin/webhook-deliveries"


@client_command
async def audit(
    action: Annotated[str | None, typer.Option(help="Only this action, such as memory.deleted.")] = None,
    resource: Annotated[
        str | None, typer.Option(help="Only what was done to the object with this id.")
    ] = None,
    limit: Limit = 50,
    after: After = None,
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """List who did what, newest first."""
    entries = await _page(
        tenant, "/v1/admin/audit", AuditEntry, limit, after=after, action=action, resource=resource
    )
    if as_json:
        show_json(entries)
    else:
        show_table(
            ("Entry", "When", "Actor", "Action", "Resource", "Details"),
            ((e.id, when(e.at), e.actor, e.action, e.resource, json.dumps(e.details)) for e in entries),
        )


@client_command
async def webhooks(
    status: Annotated[DeliveryStatus | None, typer.Option(help="Only those in this state.")] = None,
    retry: Annotated[str | None, typer.Option(metavar="ID", help="Send this delivery again.")] = None,
    limit: Limit = 50,
    after: After = None,
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """List the webhooks and what became of each, or send one again."""
    if retry is not None:
        await _retry(tenant, retry, as_json)
        return
    found = await _page(tenant, _DELIVERIES, Delivery, limit, after=after, status=status and status.value)
    if as_json:
        show_json(found)
    else:
        show_table(
            ("Delivery", "Agent", "Status", "Attempts", "Last error", "Created"),
            (
                (d.id, d.agent_id, d.status, d.attempts, d.last_error or "-", when(d.created_at))
                for d in found
            ),
        )


async def _retry(tenant: str | None, delivery_id: str, as_json: bool) -> None:
    delivery = await call(Delivery, "POST", f"{_DELIVERIES}/{path_segment(delivery_id)}/retry", tenant=tenant)
    show_result(delivery, f"{delivery_id} will be sent again.", as_json)


async def _page(
    tenant: str | None, path: str, shape: type[Row], limit: int, **params: str | None
) -> list[Row]:
    rows = await call(list, "GET", path, tenant=tenant, params={**params, "limit": limit})
    if len(rows) == limit:
        note(f"There may be more: add --after {rows[-1]['id']}")
    return [read_reply(shape, row) for row in rows]
