from typing import Annotated

from fastapi import APIRouter, Query

from afterwit.api.dependencies import Admin, GatewayDep, Learner, Page, Reviewer
from afterwit.models import AgentRuntime, AgentSettings, DailyUsage, Retried, Scheduled
from afterwit.models.fields import AgentId
from afterwit.service import agents

# An agent id may hold slashes, hence `:path`.
router = APIRouter(prefix="/v1", tags=["agents"])


@router.get("/agents")
async def list_agents(
    page: Annotated[Page, Query()], caller: Learner, gateway: GatewayDep
) -> list[AgentRuntime]:
    """List the tenant's agents by id, each with the state of its learning."""
    return await gateway.run(agents.list_agents, caller, **page.model_dump())


@router.get("/agents/{agent_id:path}/runtime")
async def agent_runtime(agent_id: AgentId, caller: Learner, gateway: GatewayDep) -> AgentRuntime:
    """See how far an agent's learning has come."""
    return await gateway.run(agents.agent_runtime, caller, agent_id)


@router.post("/agents/{agent_id:path}/reflect", status_code=202)
async def reflect(agent_id: AgentId, caller: Reviewer, gateway: GatewayDep) -> Scheduled:
    """Learn now from all that is pending, without waiting for more runs or after a failure."""
    await gateway.reflect(caller, agent_id)
    return Scheduled()


@router.post("/agents/{agent_id:path}/retry", status_code=202)
async def retry(agent_id: AgentId, caller: Reviewer, gateway: GatewayDep) -> Retried:
    """Try again with every run and memory that was set aside."""
    return await gateway.retry_set_aside(caller, agent_id)


@router.get("/agents/{agent_id:path}/settings")
async def read_settings(agent_id: AgentId, caller: Learner, gateway: GatewayDep) -> AgentSettings:
    """Read what an operator has chosen for the agent."""
    return await gateway.run(agents.read_settings, caller, agent_id)


@router.patch("/agents/{agent_id:path}/settings")
async def change_settings(
    agent_id: AgentId, changes: AgentSettings, caller: Reviewer, gateway: GatewayDep
) -> AgentSettings:
    """Change the agent's settings that the body names."""
    settings = await gateway.run(agents.change_settings, caller, agent_id, changes)
    gateway.nudger.nudge(caller.tenant_id, agent_id)
    return settings


@router.get("/admin/usage")
async def list_usage(caller: Admin, gateway: GatewayDep) -> list[DailyUsage]:
    """List the tenant's calls to the language model and their tokens, by UTC day and purpose, newest first."""
    return await gateway.run(agents.list_usage, caller)
