"""`events`: what an agent's packs are built from, as a file for `packs build`."""

from pathlib import Path
from typing import Annotated

import typer

from afterwit.gateway import GatewayClient
from afterwit.learning.plurals import counted
from afterwit.runtime.cli.output import fail, show_result
from afterwit.runtime.cli.remote import Agent, AsJson, agent_path, client_command
from afterwit.runtime.drafts import drafting

app = typer.Typer(help="Export what packs are built from.", no_args_is_help=True)


@app.command("export")
@client_command
async def export_events(
    file: Annotated[Path, typer.Argument(help="Where to write the JSON Lines.")],
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Write the agent's shared blocks and labelled recalls to a file. It holds users' queries."""
    target, lines = file.resolve(), 0
    if target.exists() and not target.is_file():
        fail(f"cannot write {file}: it is not a regular file")
    try:
        with drafting(target, 0o600) as draft, draft.open("wb") as output:
            async with GatewayClient(timeout=120) as client:
                async for chunk in client.stream(f"{agent_path(agent)}/events"):
                    lines += chunk.count(b"\n")
                    output.write(chunk)
    except OSError as error:
        fail(f"cannot write {file}: {error.strerror}")
    show_result({"file": str(file), "events": lines}, f"Wrote {counted(lines, 'event')} to {file}.", as_json)
