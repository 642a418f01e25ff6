"""`skills versions`, `diff`, `rollback`, `pin`, `unpin`, `archive`, `restore` and `delete`."""

from typing import Annotated, Any

import typer

from afterwit.models import Skill
from afterwit.models.fields import SHARED_AGENT
from afterwit.models.skills import SkillDiff
from afterwit.runtime.cli.output import fail, note, say, show_json, show_result, show_table, when
from afterwit.runtime.cli.remote import Agent, AsJson, Yes, call, client_command, connect
from afterwit.runtime.cli.skill_lookup import Name, fetch_skill, fetch_versions, skill_path

app = typer.Typer()


@app.command()
@client_command
async def versions(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """List a skill's versions, newest first."""
    async with connect() as client:
        found = await fetch_versions(client, agent, name)
    if as_json:
        show_json(found)
    else:
        show_table(
            ("Version", "When", "Source", "By", "Rules", "Files"),
            (
                (v.version, when(v.created_at), v.source, v.created_by, len(v.bullets), len(v.files))
                for v in found
            ),
        )


@app.command()
@client_command
async def diff(
    name: Name,
    old: Annotated[int | None, typer.Argument(min=0, help="By default, the version before NEW.")] = None,
    new: Annotated[int | None, typer.Argument(min=1, help="By default, the newest version.")] = None,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions."""
    params = {"agent_id": agent, "from_version": old, "to_version": new}
    changed = await call(SkillDiff, "GET", f"{skill_path(name)}/diff", params=params)
    if as_json:
        show_json(changed)
        return
    if changed.diff:
        say(changed.diff)
    else:
        note(f"SKILL.md has the same lines in versions {changed.from_version} and {changed.to_version}.")
    for path, change in changed.files.items():
        say(f"{change}: {path}")


@app.command()
@client_command
async def rollback(
    name: Name,
    version: Annotated[int, typer.Argument(min=1, help="The version to go back to.")],
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Make a new version that equals an old one."""
    reply = await _act(agent, name, "rollback", {"version": version})
    show_result(reply, f"Version {reply['version']} equals version {version}.", as_json)


@app.command()
@client_command
async def pin(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Keep a skill from being pruned or aged."""
    show_result(await _act(agent, name, "pin", {"pinned": True}), "Pinned.", as_json)


@app.command()
@client_command
async def unpin(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Let a skill be pruned or aged again."""
    show_result(await _act(agent, name, "pin", {"pinned": False}), "Unpinned.", as_json)


@app.command()
@client_command
async def archive(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Stop serving a skill, and keep its history."""
    show_result(await _act(agent, name, "archive"), "Archived.", as_json)


@app.command()
@client_command
async def restore(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Serve an archived skill again."""
    show_result(await _act(agent, name, "restore"), "Restored.", as_json)


@app.command()
@client_command
async def delete(
    name: Name,
    yes: Yes = False,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Delete a skill for good, with its versions, changesets and files."""
    skill = await _own_skill(agent, name)
    if not yes:
        typer.confirm(f"Delete {skill.name} and all its versions, for good?", abort=True, err=True)
    await call(object, "DELETE", skill_path(skill.id))
    show_result({"deleted": skill.id}, "Deleted.", as_json)


async def _own_skill(agent: str, name: str) -> Skill:
    """A command meant for one agent must not change what all of them share."""
    skill = await fetch_skill(agent, name)
    if skill.agent_id != agent and name != skill.id:
        fail(
            f"{skill.name} belongs to the whole tenant. To change it for every agent, add --agent '{SHARED_AGENT}'."
        )
    return skill


async def _act(agent: str, name: str, action: str, body: object = None) -> dict[str, Any]:
    skill = await _own_skill(agent, name)
    return await call(dict[str, Any], "POST", f"{skill_path(skill.id)}/{action}", json=body)
