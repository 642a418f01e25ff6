"""`skills`: what an agent has learned, and from which runs."""

from typing import Annotated

import typer

from afterwit.models import Skill
from afterwit.runtime.cli import skill_history, skill_transfer
from afterwit.runtime.cli.output import fail, note, one_line, percent, say, say_item, show_json, show_table
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect, list_or_pass_on
from afterwit.runtime.cli.skill_lookup import Name, fetch_skill, fetch_skills

app = typer.Typer()
app.add_typer(skill_transfer.app)
app.add_typer(skill_history.app)


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, agent: Agent = "default", as_json: AsJson = False) -> None:
    """List, read, import, export and manage an agent's skills."""
    list_or_pass_on(context, list_skills, agent, as_json)


@app.command("list")
@client_command
async def list_skills(agent: Agent = "default", as_json: AsJson = False) -> None:
    """List the skills; `afterwit skills` alone does the same."""
    skills = await fetch_skills(agent)
    if as_json:
        show_json(skills)
    elif not skills:
        note(_no_skills(agent))
    else:
        show_table(
            ("Name", "Version", "Rules", "Uses", "Success", "Description"),
            (
                (s.name, s.version, len(s.bullets), s.uses, percent(s.success_rate), s.description)
                for s in skills
            ),
        )


@app.command()
@client_command
async def show(name: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Print a skill as SKILL.md."""
    if as_json:
        show_json(await fetch_skill(agent, name))
        return
    async with connect() as client:
        markdown = await client.skill_markdown(agent, name)
    if markdown is None:
        fail(one_line(f"agent {agent} has no skill named {name}"))
    say(markdown)


@app.command()
@client_command
async def rules(
    name: Annotated[
        str | None, typer.Argument(help="One skill's name or id; without it, every skill.")
    ] = None,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Print each rule with the runs that taught it. `afterwit episode ID` shows a run."""
    if name is None:
        skills = await fetch_skills(agent)
    else:
        skills = [await fetch_skill(agent, name)]
    if as_json:
        show_json([{"skill": s.name, **rule.model_dump()} for s in skills for rule in s.bullets])
    elif not skills:
        note(_no_skills(agent))
    else:
        for skill in skills:
            _show_rules(skill)


def _show_rules(skill: Skill) -> None:
    say(f"{skill.name}: {one_line(skill.description)}")
    for rule in skill.bullets:
        say_item(f"- [{rule.section}] ", rule.content)
        say(f"  from {' '.join(rule.sources) or 'no recorded run'}")
    say()


def _no_skills(agent: str) -> str:
    return f"Agent {agent} has no skills yet. `afterwit status` lists the agents."
