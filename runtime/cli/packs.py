"""`packs`: what recall ranks with. Pack files need numpy, so what reads them is imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.models import AppliedOp, Manifest, Pack, PackDiff, PackFiles, Rollback
from afterwit.runtime.cli.agents import show_facts
from afterwit.runtime.cli.output import fail, one_line, say, show_json, show_table, when
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect, list_or_pass_on

if TYPE_CHECKING:
    from afterwit.learning.packs.files import BuiltPack

app = typer.Typer()

PackId = Annotated[str, typer.Argument(metavar="ID", help="A pack's id, or `active`.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The pack's folder.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, agent: Agent = "default", as_json: AsJson = False) -> None:
    """List an agent's packs, compare them, roll back, or move one through a folder."""
    list_or_pass_on(context, list_packs, agent, as_json)


@app.command("list")
@client_command
async def list_packs(agent: Agent = "default", as_json: AsJson = False) -> None:
    """List the packs, newest first; `afterwit packs` alone does the same."""
    packs = read_reply(list[Pack], await _request("GET", agent, ""))
    if as_json:
        show_json(packs)
        return
    show_table(
        ("Pack", "Status", "Built", "Hand-off", "New ops", "Decision"),
        (
            (
                p.pack_id,
                p.status,
                when(p.created_at) if p.created_at else "-",
                p.handoff,
                _counts(dict(p.structural_ops)),
                p.reason,
            )
            for p in packs
        ),
    )


@app.command()
@client_command
async def show(pack_id: PackId = "active", agent: Agent = "default", as_json: AsJson = False) -> None:
    """Show a pack's manifest, and why it was promoted or rejected."""
    pack = read_reply(Pack, await _request("GET", agent, f"/{path_segment(pack_id)}"))
    if as_json:
        show_json(pack)
    else:
        show_manifest(pack, Status=pack.status, Decision=pack.reason)


@app.command()
@client_command
async def diff(
    old: PackId, new: PackId = "active", agent: Agent = "default", as_json: AsJson = False
) -> None:
    """Show what changed from the first pack to the second."""
    reply = await _request("GET", agent, f"/{path_segment(new)}/diff", params={"against": old})
    changes = read_reply(PackDiff, reply)
    if as_json:
        show_json(changes)
        return
    lines = [
        *(f"+ {each}" for each in (*changes.blocks_added, *map(_op, changes.ops_added))),
        *(f"- {each}" for each in (*changes.blocks_removed, *map(_op, changes.ops_removed))),
        *(f"~ {each}" for each in changes.blocks_changed),
        *(["~ router"] if changes.router_changed else []),
    ]
    say("\n".join(lines) or "They have the same blocks, ops and router.")


@app.command()
@client_command
async def rollback(
    pack_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The default is the pack promoted before this one.")
    ] = None,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Make an earlier pack active. The ops that this undoes are not applied again."""
    _show_active(await _request("POST", agent, "/rollback", json=Rollback(pack_id=pack_id)), as_json)


@app.command()
@client_command
async def write(pack_id: PackId, folder: Folder, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Write a pack to a folder, whole or not at all. It replaces only another pack."""
    from afterwit.learning.packs.files import read
    from afterwit.runtime.packs.folders import write_files

    pack = read(read_reply(PackFiles, await _request("GET", agent, f"/{path_segment(pack_id)}/files")).files)
    with writing(folder) as new:
        write_files(new, pack.files)
    if as_json:
        show_json(pack.manifest)
    else:
        say(f"Wrote {pack.manifest.pack_id} to {folder}.")


@app.command()
def validate(folder: Folder, as_json: AsJson = False) -> None:
    """Check every file of a pack's folder against its manifest. It needs no server."""
    (show_json if as_json else show_manifest)(_read(folder).manifest)


@app.command()
@client_command
async def activate(
    folder: Folder,
    agent: Annotated[str | None, typer.Option(help="Refuse a pack that was built for another agent.")] = None,
    as_json: AsJson = False,
) -> None:
    """Validate a pack's folder, and make it the active pack of the agent that it was built for."""
    pack = _read(folder)
    files = PackFiles(files=dict(pack.files))
    _show_active(await _request("POST", agent or pack.manifest.agent_id, "", json=files), as_json)


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    from afterwit.runtime.packs.folders import replacing

    try:
        with replacing(folder) as new:
            yield new
    except OSError as error:
        fail(f"cannot write {folder}: {error.strerror or error}")


def show_manifest(manifest: Manifest, **more: str) -> None:
    workspace = manifest.workspace
    show_facts(
        {
            "Pack": manifest.pack_id,
            "Agent": manifest.agent_id,
            **more,
            "Hand-off": manifest.handoff,
            "Router": manifest.router_identity,
            "Embedder": manifest.model_fingerprints.get("embedder"),
            "Labels": _counts({str(source): count for source, count in manifest.label_counts.items()}),
            "Blocks": manifest.blocks,
            "Workspace": workspace and f"{workspace.files} files, digest {workspace.digest}",
            "New ops": _counts(dict(manifest.structural_ops)),
        }
    )
    for op in manifest.ops:
        say(f"- {_op(op)}")


async def _request(method: str, agent: str, path: str, **options: Any) -> Any:
    async with connect() as client:
        return await client.request(method, f"/v1/agents/{path_segment(agent)}/packs{path}", **options)


def _read(folder: Path) -> "BuiltPack":
    from afterwit.learning.packs.files import DamagedPackError
    from afterwit.runtime.packs.folders import read_folder

    try:
        return read_folder(folder)
    except DamagedPackError as error:
        fail(f"{folder} is not a valid pack. {error}")


def _show_active(reply: Any, as_json: bool) -> None:
    pack = read_reply(Pack, reply)
    if as_json:
        show_json(pack)
    else:
        say(f"{pack.pack_id} is now active for {pack.agent_id}.")


def _op(op: AppliedOp) -> str:
    return one_line(f"{op.op} {' and '.join(op.blocks)}: {op.reason}")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
