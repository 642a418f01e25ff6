from collections.abc import AsyncIterator, Sequence

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from afterwit.api.dependencies import GatewayDep, Learner, Reviewer
from afterwit.models import (
    BlockRecord,
    Pack,
    PackDiff,
    PackFiles,
    Rollback,
    TeacherArtifact,
    TeacherArtifactIn,
)
from afterwit.models.fields import AgentId, ObjectId
from afterwit.service import teaching
from afterwit.service.packs import managing

router = APIRouter(prefix="/v1/agents/{agent_id:path}", tags=["packs"])


@router.get("/packs")
async def list_packs(agent_id: AgentId, caller: Learner, gateway: GatewayDep) -> list[Pack]:
    """List the agent's packs, newest first, with rejected candidates and the reason for each decision."""
    return await gateway.run(managing.list_packs, caller, agent_id)


@router.post("/packs")
async def activate_pack(agent_id: AgentId, pack: PackFiles, caller: Reviewer, gateway: GatewayDep) -> Pack:
    """Validate a pack's files, and make it the active pack."""
    return await gateway.run(managing.activate_files, caller, agent_id, pack.files)


@router.post("/packs/rollback")
async def roll_back(
    agent_id: AgentId, caller: Reviewer, gateway: GatewayDep, to: Rollback | None = None
) -> Pack:
    """Make an earlier pack active. The ops that this undoes are not applied again."""
    return await gateway.run(managing.roll_back, caller, agent_id, to.pack_id if to else None)


@router.get("/packs/{pack_id}/files")
async def pack_files(
    agent_id: AgentId, pack_id: ObjectId, caller: Reviewer, gateway: GatewayDep
) -> PackFiles:
    """Read a pack's files, byte for byte."""
    return await gateway.run(managing.pack_files, caller, agent_id, pack_id)


@router.get("/packs/{pack_id}/diff")
async def diff_packs(
    agent_id: AgentId, pack_id: ObjectId, caller: Learner, gateway: GatewayDep, against: ObjectId = "active"
) -> PackDiff:
    """Compare a pack with another; by default, with the active one."""
    return await gateway.run(managing.diff_packs, caller, agent_id, against, pack_id)


@router.get("/packs/{pack_id}")
async def read_pack(agent_id: AgentId, pack_id: ObjectId, caller: Learner, gateway: GatewayDep) -> Pack:
    """Read one pack's manifest. The id `active` names the active pack."""
    return await gateway.run(managing.read_pack, caller, agent_id, pack_id)


@router.get("/events", response_class=StreamingResponse)
async def export_events(agent_id: AgentId, caller: Reviewer, gateway: GatewayDep) -> StreamingResponse:
    """Export what packs are built from, as JSON Lines: shared blocks, then labelled recalls, oldest first."""
    blocks = await gateway.run(managing.export_blocks, caller, agent_id)
    shared = {block.id for block in blocks if isinstance(block, BlockRecord)}

    async def lines() -> AsyncIterator[str]:
        yield _json_lines(blocks)
        last = None
        while page := await gateway.run(managing.export_labels, caller, agent_id, shared, last):
            yield _json_lines(page)
            last = page[-1]

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.post("/teacher-artifacts")
async def teach(
    agent_id: AgentId, artifact: TeacherArtifactIn, caller: Reviewer, gateway: GatewayDep
) -> TeacherArtifact:
    """Give the agent guidance, as a teacher artifact. Its text is served at once, and it enters the next pack."""
    taught = await gateway.run(teaching.teach, caller, agent_id, artifact)
    gateway.nudger.nudge(caller.tenant_id, agent_id)
    return taught


@router.get("/teacher-artifacts")
async def list_artifacts(agent_id: AgentId, caller: Learner, gateway: GatewayDep) -> list[TeacherArtifact]:
    """List the agent's teacher artifacts, freshest first."""
    return await gateway.run(teaching.list_artifacts, caller, agent_id)


@router.delete("/teacher-artifacts/{artifact_id}", status_code=204)
async def withdraw_artifact(
    agent_id: AgentId, artifact_id: ObjectId, caller: Reviewer, gateway: GatewayDep
) -> None:
    """Withdraw a teacher artifact. A block that it suppressed is served again from the next pack."""
    await gateway.run(teaching.withdraw_artifact, caller, agent_id, artifact_id)
    gateway.nudger.nudge(caller.tenant_id, agent_id)


def _json_lines(records: Sequence[BaseModel]) -> str:
    return "".join(f"{record.model_dump_json()}\n" for record in records)
