"""`packs`: what recall ranks with. Pack files need numpy, so what reads them is imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.models import AppliedOp, Manifest, Pack, PackDiff, PackFiles, Rollback
from afterwit.runtime.cli.output import (
    fail,
    one_line,
    say,
    show_facts,
    show_json,
    show_result,
    show_table,
    when,
)
from afterwit.runtime.cli.remote import (
    Agent,
    AsJson,
    agent_path,
    call,
    client_command,
    list_or_pass_on,
)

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
    packs = await call(list[Pack], "GET", _packs(agent))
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
    pack = await call(Pack, "GET", _pack(agent, pack_id))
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
    changes = await call(PackDiff, "GET", f"{_pack(agent, new)}/diff", params={"against": old})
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
    _show_active(
        await call(Pack, "POST", f"{_packs(agent)}/rollback", json=Rollback(pack_id=pack_id)), as_json
    )


@app.command()
@client_command
async def write(pack_id: PackId, folder: Folder, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Write a pack to a folder, whole or not at all. It replaces only another pack."""
    from afterwit.learning.packs.files import read
    from afterwit.runtime.packs.folders import write_files

    pack = read((await call(PackFiles, "GET", f"{_pack(agent, pack_id)}/files")).files)
    with writing(folder) as new:
        write_files(new, pack.files)
    show_result(pack.manifest, f"Wrote {pack.manifest.pack_id} to {folder}.", as_json)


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
    _show_active(await call(Pack, "POST", _packs(agent or pack.manifest.agent_id), json=files), as_json)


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


def _packs(agent: str) -> str:
    return f"{agent_path(agent)}/packs"


def _pack(agent: str, pack_id: str) -> str:
    return f"{_packs(agent)}/{path_segment(pack_id)}"


def _read(folder: Path) -> "BuiltPack":
    from afterwit.learning.packs.files import DamagedPackError
    from afterwit.runtime.packs.folders import read_folder

    try:
        return read_folder(folder)
    except DamagedPackError as error:
        fail(f"{folder} is not a valid pack. {error}")


def _show_active(pack: Pack, as_json: bool) -> None:
    show_result(pack, f"{pack.pack_id} is now active for {pack.agent_id}.", as_json)


def _op(op: AppliedOp) -> str:
    return one_line(f"{op.op} {' and '.join(op.blocks)}: {op.reason}")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
