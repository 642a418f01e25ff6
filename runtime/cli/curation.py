"""`curate`, `replay` and `skills evolve`."""

from typing import Annotated

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.models import Scheduled, Skill
from afterwit.models.curation import Replayed
from afterwit.runtime.cli.output import counted, say, show_json
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect


@client_command
async def curate(agent: Agent = "default", as_json: AsJson = False) -> None:
    """Age unused learned skills, merge duplicate rules, and nominate harmful rules and weak skills."""
    async with connect() as client:
        reply = await client.request("POST", f"/v1/agents/{path_segment(agent)}/curate")
    _show(read_reply(Scheduled, reply), as_json, "Curating. `afterwit review` lists what needs a decision.")


@client_command
async def evolve(
    skill: Annotated[str, typer.Argument(help="The skill's name or id.")],
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Have the language model propose an edit from the skill's failed runs."""
    async with connect() as client:
        found = await client.request("GET", f"/v1/skills/{path_segment(skill)}", params={"agent_id": agent})
        reply = await client.request("POST", f"/v1/skills/{read_reply(Skill, found).id}/evolve")
    _show(read_reply(Scheduled, reply), as_json, "Evolving. A better edit goes to a canary or to review.")


@client_command
async def replay(
    agent: Agent = "default",
    limit: Annotated[int, typer.Option(min=1, max=5000, help="How many of the newest runs.")] = 200,
    as_json: AsJson = False,
) -> None:
    """Learn again from the agent's newest runs. With a language model, this spends tokens."""
    async with connect() as client:
        reply = await client.request(
            "POST", f"/v1/agents/{path_segment(agent)}/replay", json={"limit": limit}
        )
    replayed = read_reply(Replayed, reply)
    _show(replayed, as_json, f"Learning again from {counted(replayed.episodes, 'run')}.")


def _show(reply: Scheduled, as_json: bool, text: str) -> None:
    if as_json:
        show_json(reply)
    else:
        say(text)
