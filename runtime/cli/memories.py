"""`memories`: what an agent remembers, and what waits for a decision."""

from typing import Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.models import Memory
from afterwit.models.memories import ApprovedMemory, MemoryEdit
from afterwit.runtime.cli.output import note, show_json, show_result, show_table, when
from afterwit.runtime.cli.remote import Agent, AsJson, call, client_command, connect, fetch_all

app = typer.Typer()

MemoryId = Annotated[str, typer.Argument(metavar="ID", help="The memory's id.")]


@app.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context,
    agent: Agent = "default",
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    pending: Annotated[bool, typer.Option("--pending", help="Those that wait for review, and why.")] = False,
    as_json: AsJson = False,
) -> None:
    """List an agent's memories; approve, refuse, edit or delete one."""
    if context.invoked_subcommand is None:
        _list(agent, user, "pending" if pending else "active", as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@client_command
async def _list(agent: str, user: str | None, status: str, as_json: bool) -> None:
    async with connect() as client:
        found = await fetch_all(client, "/v1/memories", Memory, agent_id=agent, user_id=user, status=status)
    if as_json:
        show_json(found)
    elif not found:
        note(f"Agent {agent} has no {status} memory{' of this user' if user else ''}.")
    else:
        show_table(
            ("Memory", "User", "Kind", "Held for" if status == "pending" else "Since", "Text"),
            ((m.id, m.user_id or "-", m.kind, _why_held(m) or when(m.valid_from), m.content) for m in found),
        )


def _why_held(memory: Memory) -> str:
    return ", ".join(memory.held_for) + (f" (replaces {memory.replaces})" if memory.replaces else "")


@app.command()
@client_command
async def approve(memory_id: MemoryId, as_json: AsJson = False) -> None:
    """Make a pending memory live."""
    approved = await call(ApprovedMemory, "POST", f"{_path(memory_id)}/approve")
    show_result(approved, f"Approved {approved.memory_id}.", as_json)


@app.command()
@client_command
async def edit(
    memory_id: MemoryId, text: Annotated[str, typer.Argument(help="The new text.")], as_json: AsJson = False
) -> None:
    """Rewrite a memory, and print its new id. The new text is live at once."""
    edited = await call(Memory, "PATCH", _path(memory_id), json=MemoryEdit(content=text))
    show_result(edited, edited.id, as_json)


@app.command("refuse", help="Refuse a pending memory. It is the same as deleting it.")
@app.command()
@client_command
async def delete(memory_id: MemoryId, as_json: AsJson = False) -> None:
    """Delete a memory for good, from history too."""
    await call(object, "DELETE", _path(memory_id))
    show_result({"id": memory_id, "deleted": True}, f"Deleted {memory_id}.", as_json)


def _path(memory_id: str) -> str:
    return f"/v1/memories/{path_segment(memory_id)}"
