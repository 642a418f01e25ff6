from fastapi import APIRouter

from afterwit.api.dependencies import GatewayDep, Reviewer
from afterwit.models import Scheduled
from afterwit.models.curation import Replayed, ReplayIn
from afterwit.models.fields import AgentId, ObjectId
from afterwit.service import replay
from afterwit.service.consulting import evolving
from afterwit.service.skills import curating

router = APIRouter(prefix="/v1", tags=["curation"])


@router.post("/agents/{agent_id:path}/curate", status_code=202)
async def curate(agent_id: AgentId, caller: Reviewer, gateway: GatewayDep) -> Scheduled:
    """Age unused learned skills, merge duplicate rules, and nominate harmful rules and weak skills."""
    await gateway.run(curating.ask_to_curate, caller, agent_id)
    return Scheduled()


@router.post("/agents/{agent_id:path}/replay", status_code=202)
async def replay_runs(
    agent_id: AgentId, request: ReplayIn, caller: Reviewer, gateway: GatewayDep
) -> Replayed:
    """Learn again from the agent's newest runs. Nothing counts twice."""
    replayed = await gateway.run(replay.replay, caller, agent_id, request)
    gateway.nudger.nudge(caller.tenant_id, agent_id, urgent=True)
    return replayed


@router.post("/skills/{skill_id}/evolve", status_code=202)
async def evolve(skill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> Scheduled:
    """Have the language model propose an edit from the skill's failed runs."""
    await gateway.run(evolving.ask_to_evolve, caller, skill_id)
    return Scheduled()
