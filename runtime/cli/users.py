"""`users` and `purge`: what is held about people. These commands need a key with the `admin` scope."""

import sys
from collections import Counter
from typing import Annotated

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.learning.plurals import counted
from afterwit.models.admin import Erasure, Purged
from afterwit.runtime.cli.output import say, show_json
from afterwit.runtime.cli.remote import AsJson, Tenant, Yes, client_command, connect

app = typer.Typer(help="Export or erase all that is held about a user.", no_args_is_help=True)

User = Annotated[str, typer.Argument(metavar="USER_ID", help="The user's id, as the agent sends it.")]


@app.command()
@client_command
async def export(user_id: User, tenant: Tenant = None) -> None:
    """Print all that is held about a user, for every agent, as JSON Lines of {table, row}."""
    async with connect(tenant, timeout=600) as client:
        async for chunk in client.stream(_path(user_id)):
            sys.stdout.buffer.write(chunk)


@app.command()
@client_command
async def erase(
    user_id: User,
    yes: Yes = False,
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """Erase a user for good, with what was learned from them alone."""
    if not yes:
        typer.confirm("Erase this user for every agent, for good?", abort=True, err=True)
    async with connect(tenant, timeout=600) as client:
        erased = read_reply(Erasure, await client.request("DELETE", _path(user_id)))
    if as_json:
        show_json(erased)
        return
    say(
        f"Erased {counted(erased.episodes, 'run')}, {counted(erased.memories, 'memory', 'memories')}, "
        f"{counted(erased.recalls, 'recall')} and {counted(erased.rules, 'shared rule')}."
    )
    say(f"Receipt for {erased.id}, which is not stored: {erased.receipt}")


@client_command
async def purge(tenant: Tenant = None, as_json: AsJson = False) -> None:
    """Apply retention now, rather than at the next sweep."""
    counts, has_more = Counter[str](), True
    async with connect(tenant, timeout=600) as client:
        while has_more:
            purged = read_reply(Purged, await client.request("POST", "/v1/admin/purge"))
            counts.update(purged.model_dump(exclude={"has_more"}))
            has_more = purged.has_more
    total = Purged(**counts, has_more=False)
    if as_json:
        show_json(total)
        return
    say(
        f"Took out the text of {counted(total.episodes, 'run')} and {counted(total.recalls, 'recall')}, "
        f"{counted(total.audit_entries, 'audit entry', 'audit entries')} "
        f"and {counted(total.deliveries, 'webhook delivery', 'webhook deliveries')}."
    )
    if total.unlearned:
        say(f"{counted(total.unlearned, 'run')} had not been learned from.")


def _path(user_id: str) -> str:
    return f"/v1/admin/users/{path_segment(user_id)}"
