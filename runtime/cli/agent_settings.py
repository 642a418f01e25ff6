"""`settings`: an agent's caps, gates and pause."""

import json
from typing import Annotated

import typer

from afterwit.models import AgentSettings
from afterwit.runtime.cli.output import fail, one_line, show_facts, show_json
from afterwit.runtime.cli.remote import Agent, AsJson, agent_path, call, client_command


@client_command
async def settings(
    agent: Agent = "default",
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Such as merge_cap=0 or paused=true. May repeat."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or change an agent's caps, gates and pause."""
    changes = AgentSettings.model_validate(dict(map(_split, assignments or ())))
    path = f"{agent_path(agent)}/settings"
    if assignments:
        current = await call(AgentSettings, "PATCH", path, json=changes.model_dump(exclude_unset=True))
    else:
        current = await call(AgentSettings, "GET", path)
    if as_json:
        show_json(current)
    else:
        show_facts({name: json.dumps(value) for name, value in current.model_dump(mode="json").items()})


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals or name not in AgentSettings.model_fields:
        names = ", ".join(AgentSettings.model_fields)
        fail(one_line(f"--set {assignment} is not NAME=VALUE with one of these names: {names}"))
    return name, value
