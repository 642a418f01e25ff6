"""`recall` and `remember`: what an agent does, by hand."""

from typing import Annotated

import typer

from afterwit.models import MemoryIds, MemoryIn, MemoryKind, RecallRequest, Scope
from afterwit.runtime.cli.output import note, say, show_json
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect


@client_command
async def recall(
    query: Annotated[str, typer.Argument(help="The task, as the agent would get it.")],
    agent: Agent = "default",
    user: Annotated[str | None, typer.Option(help="Include this user's own memories.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the instructions that an agent would get for a task."""
    async with connect() as client:
        recalled = await client.recall(RecallRequest(scope=Scope(agent_id=agent, user_id=user), query=query))
    if as_json:
        show_json(recalled)
    elif recalled.instructions:
        say(recalled.instructions)
    else:
        note(f"Agent {agent} has learned nothing that fits this task.")


@client_command
async def remember(
    text: Annotated[str, typer.Argument(help="One statement that makes sense on its own.")],
    agent: Agent = "default",
    user: Annotated[str | None, typer.Option(help="Whose memory it is; without this, everyone's.")] = None,
    kind: Annotated[MemoryKind, typer.Option(help="What sort of memory it is.")] = MemoryKind.fact,
    replaces: Annotated[str | None, typer.Option(help="The id of a memory that it supersedes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Save a fact, preference or lesson, and print its id."""
    memory = MemoryIn(scope=Scope(agent_id=agent, user_id=user), kind=kind, content=text, replaces=replaces)
    async with connect() as client:
        memory_ids = await client.remember(memory)
    if as_json:
        show_json(MemoryIds(memory_ids=memory_ids))
    else:
        say("\n".join(memory_ids))
