"""`keys`: a tenant's API keys. These commands need a key with the `admin` scope."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.models import ApiKey, ApiKeyIn, NewApiKey, Permission
from afterwit.runtime.cli.output import fail, note, say, show_json, show_result, show_table, when
from afterwit.runtime.cli.remote import AsJson, Tenant, call, client_command, connect, fetch_all

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

_KEYS = "/v1/admin/api-keys"


@app.command()
@client_command
async def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")],
    scope: Annotated[
        list[Permission] | None, typer.Option(help="What it may do; repeat for more. The default is learn.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="Bind it to this agent.")] = None,
    user: Annotated[str | None, typer.Option(help="Bind it to this user.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="Let it expire after this many days.")
    ] = None,
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """Create a key and print it, this once."""
    wanted = ApiKeyIn(
        name=name,
        scopes=list(scope or [Permission.learn]),
        agent_id=agent,
        user_id=user,
        expires_at=datetime.now(UTC) + timedelta(days) if days else None,
    )
    created = await call(NewApiKey, "POST", _KEYS, json=wanted, tenant=tenant)
    if as_json:
        show_json(created)
    else:
        say(created.key)
        note(f"Created {created.id} with {', '.join(created.scopes)}. {created.note}")


@app.command("list")
@client_command
async def list_keys(tenant: Tenant = None, as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    async with connect(tenant) as client:
        keys = await fetch_all(client, _KEYS, ApiKey)
    if as_json:
        show_json(keys)
    else:
        show_table(
            ("Id", "Name", "Scopes", "Agent", "User", "Created", "Last used", "Expires"), map(_row, keys)
        )


@app.command()
@client_command
async def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="The id that `keys list` shows.")],
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """Revoke a key, at once."""
    if not key_id.startswith("key_"):
        # A secret given here by mistake would end up in a URL, and so in access logs.
        fail("give the key's id, which starts with key_; `afterwit keys list` shows it")
    await call(object, "DELETE", f"{_KEYS}/{path_segment(key_id)}", tenant=tenant)
    show_result({"id": key_id, "revoked": True}, f"Revoked {key_id}.", as_json)


def _row(key: ApiKey) -> tuple[str, ...]:
    times = map(when, (key.created_at, key.last_used_at, key.expires_at))
    return key.id, key.name, " ".join(key.scopes), key.agent_id or "", key.user_id or "", *times
