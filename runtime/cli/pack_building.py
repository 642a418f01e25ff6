"""`packs build`: packs from an event export, with no server. What needs numpy is imported late."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from afterwit.learning.plurals import counted
from afterwit.models import Scope
from afterwit.runtime.cli.output import fail, one_line, say, show_json, show_table
from afterwit.runtime.cli.packs import show_manifest, writing
from afterwit.runtime.cli.remote import Agent, AsJson, client_command
from afterwit.runtime.errors import StartupError
from afterwit.runtime.importing.entries import FileError
from afterwit.runtime.importing.lines import open_text, read_json_lines

if TYPE_CHECKING:
    from afterwit.learning.packs.files import BuiltPack


@client_command
async def build(
    file: Annotated[Path, typer.Argument(metavar="EXPORT", help="What `afterwit events export` wrote.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    agent: Agent = "default",
    number: Annotated[
        int | None, typer.Option("--slice", min=1, help="Use only this slice of the labels; 1 is the oldest.")
    ] = None,
    slice_size: Annotated[int, typer.Option(min=1, help="How many labels a slice has.")] = 250,
    bundle: Annotated[bool, typer.Option("--bundle", help="Write one cumulative pack a slice.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build a pack from an event export. It needs no server."""
    from afterwit.retrieval.embedder import EmbedderUnavailableError
    from afterwit.runtime.embedders import load_embedder
    from afterwit.runtime.packs.folders import write_files
    from afterwit.runtime.packs.offline import build_in_turn, read_export
    from afterwit.runtime.settings import load_settings

    agent = Scope(agent_id=agent).agent_id
    if bundle and number:
        fail("give --slice or --bundle, not both")
    try:
        with open_text(file) as text:
            export = read_export(read_json_lines(text))
    except FileError as error:
        fail(one_line(f"{file} {error}"))
    except OSError as error:
        fail(f"cannot read {file}: {error.strerror}")
    ends = range(slice_size, max(1, len(export.labels)) + slice_size, slice_size)
    if number and number > len(ends):
        fail(f"{file} has only {counted(len(ends), 'slice')} of {counted(slice_size, 'label')}")
    spans = [slice(end) for end in ends] if bundle else [slice(None)]
    if number:
        spans = [slice(ends[number - 1] - slice_size, ends[number - 1])]
    with writing(out) as new:
        try:
            built = build_in_turn(export, spans, agent, load_embedder(load_settings()))
            if bundle:
                index = _write_bundle(new, built, digits=max(3, len(str(len(spans)))))
            else:
                pack, reason = next(built)
                write_files(new, pack.files)
        except (StartupError, EmbedderUnavailableError) as error:
            fail(str(error))
    if as_json:
        show_json(index if bundle else pack.manifest)
    elif bundle:
        _show_bundle(index["packs"], index["bundle_digest"])
    else:
        show_manifest(pack.manifest, Decision=reason)


def _write_bundle(folder: Path, built: Iterable[tuple["BuiltPack", str]], digits: int) -> dict[str, Any]:
    from afterwit.learning.packs.files import checksum
    from afterwit.runtime.packs.folders import BUNDLE, write_files

    packs = []
    for number, (pack, reason) in enumerate(built, 1):
        packs.append({"folder": f"{number:0{digits}}", "pack_id": pack.manifest.pack_id, "reason": reason})
        write_files(folder / packs[-1]["folder"], pack.files)
    index = {"bundle_digest": checksum("".join(f"{each['pack_id']}\n" for each in packs)), "packs": packs}
    write_files(folder, {BUNDLE: json.dumps(index, indent=2) + "\n"})
    return index


def _show_bundle(packs: Sequence[dict[str, str]], digest: str) -> None:
    show_table(("Folder", "Pack", "Decision"), (list(pack.values()) for pack in packs))
    say(f"Bundle digest: {digest}")
