"""`skills import` and `skills export`: Agent Skills to and from folders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import typer

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient, read_reply
from afterwit.models import SkillChange
from afterwit.models.skills import SKILL_FILE, SkillExport
from afterwit.runtime.cli.output import fail, note, one_line, show_result
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect, explain
from afterwit.runtime.cli.skill_lookup import fetch_skills, fetch_versions, skill_path
from afterwit.runtime.skill_folders import SkillFileError, find_skills, overwritten, read_skill, write_skill

app = typer.Typer()

# Any other failure would be the same for every skill, and so ends the command.
_ABOUT_ONE_SKILL = (HTTPStatus.CONFLICT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


@dataclass(frozen=True)
class _Outcome:
    path: Path
    status: str
    name: str | None = None
    version: int | None = None
    warnings: list[str] = field(default_factory=list)
    line: int | None = None
    reason: str | None = None


@app.command("import")
@client_command
async def import_skills(
    paths: Annotated[list[Path], typer.Argument(help="A SKILL.md, a skill's folder, or a folder of skills.")],
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Import Agent Skills as they are. One that cannot be read is reported, and the others still import."""
    outcomes = []
    first_with_name: dict[str, Path] = {}
    async with connect() as client:
        for path in paths:
            is_folder = path.is_dir()
            nothing = SkillFileError(path, f"holds no {SKILL_FILE}")
            for found in (list(find_skills(path)) or [nothing]) if is_folder else [path]:
                try:
                    if isinstance(found, SkillFileError):
                        raise found
                    outcomes.append(await _import(client, agent, found, is_folder, first_with_name))
                except SkillFileError as error:
                    outcomes.append(_refused(error))
    _finish(outcomes, as_json)


@app.command("export")
@client_command
async def export_skills(
    folder: Annotated[Path, typer.Argument(help="Where the agent loads skills, such as .claude/skills.")],
    names: Annotated[
        list[str] | None, typer.Argument(help="By default, every skill that is not archived.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that were edited there.")] = False,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Write each skill to a folder of its name. Other files there are left alone."""
    outcomes = []
    async with connect() as client:
        names = names or [each.name for each in await fetch_skills(agent) if each.status != "archived"]
        if not names:
            fail(one_line(f"agent {agent} has no skills to export"))
        for name in names:
            try:
                outcomes.append(await _export(client, agent, name, folder, force))
            except SkillFileError as error:
                outcomes.append(_refused(error))
    _finish(outcomes, as_json)


async def _import(
    client: GatewayClient, agent: str, document: Path, with_files: bool, first_with_name: dict[str, Path]
) -> _Outcome:
    name, skill = read_skill(document, with_files=with_files)
    if not (first := first_with_name.setdefault(name, document)).samefile(document):
        raise SkillFileError(document, f"has the name `{name}`, like {first}, and would replace it")
    try:
        reply = await client.request(
            "POST", "/v1/skills/import", json=skill.model_copy(update={"agent_id": agent})
        )
    except GatewayError as error:
        if error.status in _ABOUT_ONE_SKILL:
            raise SkillFileError(document, explain(error)) from None
        raise
    change = read_reply(SkillChange, reply)
    if change.warnings:
        note(one_line(f"{document}: warning: {', '.join(change.warnings)}"))
    status = "imported" if change.changeset_id else "unchanged"
    return _Outcome(document, status, name, change.version, change.warnings)


async def _export(client: GatewayClient, agent: str, name: str, parent: Path, force: bool) -> _Outcome:
    reply = await client.request("GET", f"{skill_path(name)}/export", params={"agent_id": agent})
    skill = read_reply(SkillExport, reply)
    folder = parent / skill.name
    if not force and (at_risk := overwritten(skill, folder)):
        versions = await fetch_versions(client, agent, name)
        kept = {version.checksum for version in versions} | {f.checksum for v in versions for f in v.files}
        for path, checksum in at_risk.items():
            if checksum not in kept:
                raise SkillFileError(path, "is in no version of this skill; import it first, or use --force")
    write_skill(skill, folder)
    return _Outcome(folder, "exported", skill.name, skill.version)


def _refused(error: SkillFileError) -> _Outcome:
    note(one_line(str(error)))
    # A file's name need not be text.
    path = Path(str(error.path).encode(errors="backslashreplace").decode())
    return _Outcome(path, "refused", line=error.line, reason=error.reason)


def _finish(outcomes: Sequence[_Outcome], as_json: bool) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    show_result(
        outcomes, ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items())) + ".", as_json
    )
    if counts["refused"]:
        raise typer.Exit(1)
