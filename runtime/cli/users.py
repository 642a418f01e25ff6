"""`users`: one user's data, for every agent. These commands need a key with the `admin` scope."""

from typing import Annotated

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.models.admin import Erasure
from afterwit.runtime.cli.keys import Tenant
from afterwit.runtime.cli.output import counted, say, show_json
from afterwit.runtime.cli.remote import AsJson, client_command, connect

app = typer.Typer(help="Erase all that is held about a user.", no_args_is_help=True)

User = Annotated[str, typer.Argument(metavar="USER_ID")]


@app.command()
@client_command
async def erase(
    user_id: User,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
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


def _path(user_id: str) -> str:
    return f"/v1/admin/users/{path_segment(user_id)}"
