"""`init`: give an agent what its workspace folder says. The Markdown parser is slow to load, so it is imported late."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afterwit.errors import GatewayError
from afterwit.gateway import read_reply
from afterwit.learning.plurals import counted
from afterwit.models import (
    Audience,
    Layer,
    Scope,
    WorkspaceChanges,
    WorkspaceFileIn,
    WorkspaceFilesIn,
    WorkspacePruneIn,
)
from afterwit.runtime.cli.output import fail, one_line, say, show_json, show_table
from afterwit.runtime.cli.progress import show_progress
from afterwit.runtime.cli.remote import (
    Agent,
    AsJson,
    agent_path,
    client_command,
    connect_for_uploads,
    explain,
)

if TYPE_CHECKING:
    from afterwit.workspace import WorkingSet, WorkspaceFile

# A request is committed whole, so the first is small, to be recalled from soon; each later one may be twice as large.
_FIRST_BATCH_CHARACTERS = 2000
_BATCH_CHARACTERS = 64_000
_BATCH_FILES = 100
_WITHHELD = "is private; pass --user or --share-private"


@client_command
async def init(
    directory: Annotated[Path, typer.Argument(help="The workspace, such as ~/.openclaw/workspace.")],
    agent: Agent,
    user: Annotated[
        str | None, typer.Option(help="The user whom USER.md, MEMORY.md and memory/ belong to.")
    ] = None,
    share_private: Annotated[
        bool, typer.Option("--share-private", help="Let every user of the agent be told what those say.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the layers; needs no server.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a folder of Markdown notes into an agent's memory, the most important first.

    Run it again to take in what changed. The sections of a file that is gone are closed.
    """
    from afterwit.workspace import WorkspaceError, build_working_set

    scope = Scope(agent_id=agent, user_id=user)
    try:
        found = build_working_set(directory)
    except WorkspaceError as error:
        fail(str(error))
    if user is None and not share_private:
        found = _without_private(found)
    audience = Audience(user_id=scope.user_id, share_private=share_private)
    changes = None if dry_run else await _upload(found, scope.agent_id, audience)
    if as_json:
        layers = {layer: [_metadata(f) for f in found.files if f.layer is layer] for layer in Layer}
        show_json({**layers, "skipped": found.skipped, "changes": changes})
        return
    if changes is None:
        _show_layers(found, audience)
    else:
        _show_changes(changes, scope.agent_id)
    for each in found.skipped:
        what = f"the link from {each.linked_from} to {each.path}" if each.linked_from else each.path
        say(one_line(f"Skipped {what}: it {each.reason}."))


def _without_private(found: WorkingSet) -> WorkingSet:
    from afterwit.workspace import Skipped

    def public(files: list[WorkspaceFile]) -> list[WorkspaceFile]:
        return [file for file in files if not file.private]

    return replace(
        found,
        anchor=public(found.anchor),
        working_set=public(found.working_set),
        passive=public(found.passive),
        skipped=[*(Skipped(file.path, _WITHHELD) for file in found.files if file.private), *found.skipped],
    )


async def _upload(found: WorkingSet, agent: str, audience: Audience) -> WorkspaceChanges:
    files, done, total = found.files, 0, Counter[str]()
    async with connect_for_uploads() as client:

        async def send(action: str, body: Audience) -> None:
            reply = await client.request("POST", f"{agent_path(agent)}/workspace/{action}", json=body)
            total.update(dict(read_reply(WorkspaceChanges, reply)))

        # First, so that what is no longer shared is taken back even if the rest is cut short.
        keep = [*(file.path for file in files), *found.unreadable]
        await send("prune", WorkspacePruneIn(keep=keep, **dict(audience)))
        try:
            with show_progress("Loading") as report:
                for batch in _batches(files):
                    sent = [WorkspaceFileIn.model_validate(file, from_attributes=True) for file in batch]
                    await send("files", WorkspaceFilesIn(files=sent, **dict(audience)))
                    done += len(batch)
                    report(f"{done:,} of {counted(len(files), 'file')} ({batch[0].layer})", done / len(files))
        except GatewayError as error:
            fail(f"stopped after {counted(done, 'file')}, and is safe to run again: {explain(error)}")
    return WorkspaceChanges(**total)


def _batches(files: Sequence[WorkspaceFile]) -> Iterator[list[WorkspaceFile]]:
    batch: list[WorkspaceFile] = []
    room = _FIRST_BATCH_CHARACTERS
    for file in files:
        size = sum(len(each.text) for each in (*batch, file))
        if batch and (file.layer != batch[0].layer or size > room or len(batch) == _BATCH_FILES):
            yield batch
            batch, room = [], min(2 * room, _BATCH_CHARACTERS)
        batch.append(file)
    if batch:
        yield batch


def _metadata(file: WorkspaceFile) -> dict[str, object]:
    return {name: value for name, value in asdict(file).items() if name != "text"}


def _show_layers(found: WorkingSet, audience: Audience) -> None:
    owner = "everyone" if audience.share_private else f"user {audience.user_id}"
    show_table(
        ("File", "Layer", "Role", "Node", "Depth", "Links in", "Prior", "For"),
        (
            (
                *(file.path, file.layer, file.role, file.node_type),
                "-" if file.depth is None else file.depth,
                len(file.linked_from),
                f"{file.prior:.2f}",
                owner if file.private else "everyone",
            )
            for file in found.files
        ),
    )


def _show_changes(changes: WorkspaceChanges, agent: str) -> None:
    say(
        f"Files for {agent}: {changes.files_added:,} added, {changes.files_changed:,} changed, "
        f"{changes.files_unchanged:,} unchanged, {changes.files_removed:,} removed."
    )
    say(
        f"Sections: {changes.sections_added:,} added, {changes.sections_closed:,} closed, "
        f"{changes.priors_refreshed:,} with a new prior."
    )
