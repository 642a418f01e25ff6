"""Finding the skills that a command names."""

from typing import Annotated

import typer

from afterwit.gateway import GatewayClient, path_segment
from afterwit.models import Skill
from afterwit.models.skills import SkillVersion
from afterwit.runtime.cli.remote import call, connect, fetch_all

Name = Annotated[str, typer.Argument(help="The skill's name or id.")]

# The most allowed, since each page may cost the server a pass over all of the evidence.
PAGE_SIZE = 1000


def skill_path(name: str) -> str:
    return f"/v1/skills/{path_segment(name)}"


async def fetch_skills(agent: str) -> list[Skill]:
    async with connect() as client:
        return await fetch_all(client, "/v1/skills", Skill, limit=PAGE_SIZE, agent_id=agent)


async def fetch_skill(agent: str, name: str) -> Skill:
    return await call(Skill, "GET", skill_path(name), params={"agent_id": agent})


async def fetch_versions(client: GatewayClient, agent: str, name: str) -> list[SkillVersion]:
    path = f"{skill_path(name)}/versions"
    return await fetch_all(client, path, SkillVersion, cursor="version", agent_id=agent)
