from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from pydantic import Field

from afterwit.api.dependencies import GatewayDep, Learner, Page, Reviewer
from afterwit.models import Pinned, Skill, SkillChange, SkillIn
from afterwit.models.fields import ObjectId, SkillOwner, Text
from afterwit.service.skills import authoring, reading
from afterwit.store.skills import Status

router = APIRouter(prefix="/v1", tags=["skills"])


class SkillFilter(Page):
    agent_id: SkillOwner = "default"
    status: Status | None = None
    limit: int = Field(default=1000, ge=1, le=1000)


@router.get("/skills")
async def list_skills(
    wanted: Annotated[SkillFilter, Query()], caller: Learner, gateway: GatewayDep
) -> list[Skill]:
    """List an agent's skills by name, with those shared across the tenant."""
    return await gateway.run(reading.list_skills, caller, **wanted.model_dump())


@router.post("/skills")
async def author_skill(skill: SkillIn, caller: Reviewer, gateway: GatewayDep) -> SkillChange:
    """Write a skill, or replace its rules. The agent id `*` shares it across the tenant."""
    return await gateway.run(authoring.author_skill, caller, skill)


@router.get("/skills/{ref}")
async def read_skill(
    ref: Text, caller: Learner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> Skill:
    """Read a skill, by id or name, with each rule's evidence."""
    return await gateway.run(reading.read_skill, caller, agent_id, ref)


@router.get("/skills/{ref}/SKILL.md", response_class=PlainTextResponse)
async def skill_markdown(
    ref: Text, caller: Learner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> str:
    """Read a skill, by id or name, as its Markdown document."""
    return await gateway.run(reading.skill_markdown, caller, agent_id, ref)


@router.post("/skills/{skill_id}/pin")
async def pin_skill(skill_id: ObjectId, request: Pinned, caller: Reviewer, gateway: GatewayDep) -> Pinned:
    """Pin a skill, so that no pack can prune it, or unpin it."""
    await gateway.run(authoring.pin_skill, caller, skill_id, request.pinned)
    return request
