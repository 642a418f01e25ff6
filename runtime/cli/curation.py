"""`curate`, `replay` and `skills evolve`."""

from typing import Annotated

import typer

from afterwit.learning.plurals import counted
from afterwit.models import Scheduled
from afterwit.models.curation import Replayed
from afterwit.runtime.cli.output import show_result
from afterwit.runtime.cli.remote import Agent, AsJson, agent_path, call, client_command
from afterwit.runtime.cli.skill_lookup import Name, fetch_skill, skill_path


@client_command
async def curate(agent: Agent = "default", as_json: AsJson = False) -> None:
    """Age unused learned skills, merge duplicate rules, and nominate harmful rules and weak skills."""
    scheduled = await call(Scheduled, "POST", f"{agent_path(agent)}/curate")
    show_result(scheduled, "Curating. `afterwit review` lists what needs a decision.", as_json)


@client_command
async def evolve(skill: Name, agent: Agent = "default", as_json: AsJson = False) -> None:
    """Have the language model propose an edit from the skill's failed runs."""
    found = await fetch_skill(agent, skill)
    scheduled = await call(Scheduled, "POST", f"{skill_path(found.id)}/evolve")
    show_result(scheduled, "Evolving. A better edit goes to a canary or to review.", as_json)


@client_command
async def replay(
    agent: Agent = "default",
    limit: Annotated[int, typer.Option(min=1, max=5000, help="How many of the newest runs.")] = 200,
    as_json: AsJson = False,
) -> None:
    """Learn again from the agent's newest runs. With a language model, this spends tokens."""
    replayed = await call(Replayed, "POST", f"{agent_path(agent)}/replay", json={"limit": limit})
    show_result(replayed, f"Learning again from {counted(replayed.episodes, 'run')}.", as_json)
