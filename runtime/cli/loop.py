"""`recall` and `remember`: what an agent does, by hand."""

from typing import Annotated

import typer

from afterwit.models import (
    MemoryIds,
    MemoryIn,
    MemoryKind,
    MemoryRef,
    RecallRequest,
    RecallResponse,
    Scope,
    SkillRef,
)
from afterwit.runtime.cli.output import note, one_line, say, show_json, show_result
from afterwit.runtime.cli.remote import Agent, AsJson, call, client_command, connect


@client_command
async def recall(
    query: Annotated[str, typer.Argument(help="The task, as the agent would get it.")],
    agent: Agent = "default",
    user: Annotated[str | None, typer.Option(help="Include this user's own memories.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each item's score by part, and its sources.")
    ] = False,
    max_tokens: Annotated[int | None, typer.Option(help="A budget for the instructions.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the instructions that an agent would get for a task."""
    async with connect() as client:
        recalled = await client.recall(
            RecallRequest(
                scope=Scope(agent_id=agent, user_id=user), query=query, explain=explain, max_tokens=max_tokens
            )
        )
    if as_json:
        show_json(recalled)
    elif recalled.instructions:
        say(recalled.instructions)
        if explain:
            _show_explanations(recalled)
    else:
        note(
            f"Agent {agent} has learned nothing that fits this task."
            + ("" if user else " A user's own lessons need --user.")
        )
    if recalled.degraded:
        note("The embedder did not answer in time, so only words were matched.")


def _show_explanations(recalled: RecallResponse) -> None:
    items: list[tuple[str, SkillRef | MemoryRef]] = [(f"skill {each.name}", each) for each in recalled.skills]
    items += [(f"listed skill {each.name}", each) for each in recalled.skill_index]
    items += [(f"memory {each.id}: {one_line(each.content)[:60]}", each) for each in recalled.memories]
    for name, item in items:
        if item.explain:
            parts = ", ".join(f"{part} {amount:+.2f}" for part, amount in item.explain.parts.items())
            say(f"\n{name}\n  score {item.score:.2f}: {parts}")
            if item.explain.sources:
                say(f"  from {one_line(' '.join(item.explain.sources))}")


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
    saved = await call(MemoryIds, "POST", "/v1/memories", json=memory)
    show_result(saved, "\n".join(saved.memory_ids), as_json)
    if saved.pending:
        note("It is held for review; `afterwit memories --pending` says why.")
