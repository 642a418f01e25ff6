from functools import partial
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field

from afterwit.api.dependencies import ConfinedLearner, GatewayDep, Learner, Page, Reviewer
from afterwit.models import Pinned, Skill, SkillChange, SkillIn
from afterwit.models.fields import ObjectId, SkillOwner, Text
from afterwit.models.skills import (
    MAX_VERSION,
    SkillDiff,
    SkillExport,
    SkillFile,
    SkillImport,
    SkillStatus,
    SkillVersion,
    VersionNumber,
)
from afterwit.service.skills import authoring, bundles, history, lifecycle, reading
from afterwit.store.skills import Status

router = APIRouter(prefix="/v1", tags=["skills"])


class SkillFilter(Page):
    agent_id: SkillOwner = "default"
    status: Status | None = None


class _OfSkill(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent_id: SkillOwner = "default"


class VersionPage(_OfSkill):
    limit: int = Field(default=1000, ge=1, le=1000)
    after: int | None = Field(
        default=None, ge=1, le=MAX_VERSION, description="The last version of the previous page."
    )


class VersionPair(_OfSkill):
    from_version: int | None = Field(default=None, ge=0, le=MAX_VERSION)
    to_version: int | None = Field(default=None, ge=1, le=MAX_VERSION)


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


@router.post("/skills/import")
async def import_skill(skill: SkillImport, caller: Reviewer, gateway: GatewayDep) -> SkillChange:
    """Store a SKILL.md as it is, with the files of its folder."""
    return await gateway.run(authoring.import_skill, caller, skill)


@router.get("/skills/{ref}")
async def read_skill(
    ref: Text, caller: Learner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> Skill:
    """Read a skill, by id or name, with each rule's evidence."""
    return await gateway.run(reading.read_skill, caller, agent_id, ref)


@router.get("/skills/{ref}/SKILL.md", response_class=PlainTextResponse)
async def skill_markdown(
    ref: Text, caller: ConfinedLearner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> str:
    """Read a skill, by id or name, as its Markdown document."""
    return await gateway.read_skill(reading.skill_markdown, caller, agent_id, ref)


@router.get("/skills/{ref}/export")
async def export_skill(
    ref: Text, caller: ConfinedLearner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> SkillExport:
    """Read a skill's document and bundled files at once, in the form that an import takes."""
    return await gateway.read_skill(bundles.export_skill, caller, agent_id, ref)


@router.get("/skills/{ref}/files")
async def list_files(
    ref: Text, caller: ConfinedLearner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> list[SkillFile]:
    """List a skill's bundled files."""
    return await gateway.read_skill(bundles.list_files, caller, agent_id, ref)


@router.get("/skills/{ref}/files/{path:path}", response_class=Response)
async def read_file(
    ref: Text, path: Text, caller: ConfinedLearner, gateway: GatewayDep, agent_id: SkillOwner = "default"
) -> Response:
    """Download a bundled file. Whatever it holds, a browser saves it and does not show or run it."""
    content = await gateway.read_skill(partial(bundles.read_file, path=path), caller, agent_id, ref)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(path.rpartition('/')[2])}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.get("/skills/{ref}/versions")
async def list_versions(
    ref: Text, page: Annotated[VersionPage, Query()], caller: Learner, gateway: GatewayDep
) -> list[SkillVersion]:
    """List a skill's versions, newest first."""
    return await gateway.run(history.list_versions, caller, ref, **page.model_dump())


@router.get("/skills/{ref}/diff")
async def compare_versions(
    ref: Text, pair: Annotated[VersionPair, Query()], caller: Learner, gateway: GatewayDep
) -> SkillDiff:
    """Compare two versions; by default, the newest with the one before it."""
    return await gateway.run(history.compare_versions, caller, ref, **pair.model_dump())


@router.post("/skills/{skill_id}/rollback")
async def roll_back(
    skill_id: ObjectId, request: VersionNumber, caller: Reviewer, gateway: GatewayDep
) -> VersionNumber:
    """Make a new version that equals an old one. A running canary is rejected."""
    return VersionNumber(version=await gateway.run(history.roll_back, caller, skill_id, request.version))


@router.post("/skills/{skill_id}/archive")
async def archive_skill(skill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> SkillStatus:
    """Stop serving a skill. Learning does not bring it back."""
    await gateway.run(lifecycle.archive_skill, caller, skill_id)
    return SkillStatus(status="archived")


@router.post("/skills/{skill_id}/restore")
async def restore_skill(skill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> SkillStatus:
    """Serve an archived skill again."""
    await gateway.run(lifecycle.restore_skill, caller, skill_id)
    return SkillStatus(status="active")


@router.delete("/skills/{skill_id}", status_code=204)
async def delete_skill(skill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> None:
    """Delete a skill for good, with its versions, changesets and files."""
    await gateway.run(lifecycle.delete_skill, caller, skill_id)


@router.post("/skills/{skill_id}/pin")
async def pin_skill(skill_id: ObjectId, request: Pinned, caller: Reviewer, gateway: GatewayDep) -> Pinned:
    """Pin a skill, so that no pack can prune it, or unpin it."""
    await gateway.run(lifecycle.pin_skill, caller, skill_id, request.pinned)
    return request
