from fastapi import APIRouter

from afterwit.api.dependencies import GatewayDep, Reviewer
from afterwit.models import WorkspaceChanges, WorkspaceFilesIn, WorkspacePruneIn
from afterwit.models.fields import AgentId
from afterwit.service import workspaces

router = APIRouter(prefix="/v1/agents/{agent_id:path}/workspace", tags=["workspaces"])


@router.post("/files")
async def take_in_files(
    agent_id: AgentId, request: WorkspaceFilesIn, caller: Reviewer, gateway: GatewayDep
) -> WorkspaceChanges:
    """Store files of the agent's workspace as memories, one for each section. Only what changed is written."""
    changes = await gateway.run(workspaces.take_in, caller, agent_id, request)
    gateway.nudger.nudge(caller.tenant_id, agent_id)
    return changes


@router.post("/prune")
async def prune_files(
    agent_id: AgentId, request: WorkspacePruneIn, caller: Reviewer, gateway: GatewayDep
) -> WorkspaceChanges:
    """Close the sections of files that are gone, and take back private files that are no longer shared."""
    changes = await gateway.run(workspaces.prune, caller, agent_id, request)
    gateway.nudger.nudge(caller.tenant_id, agent_id)
    return changes
