from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from afterwit.api.dependencies import GatewayDep, Learner, Page, Reviewer
from afterwit.models.fields import AgentId
from afterwit.models.insights import Insights
from afterwit.service.export import export_runs
from afterwit.service.insights import agent_insights

router = APIRouter(prefix="/v1", tags=["insights"])


class ExportPage(Page):
    limit: int = Field(default=10_000, ge=1, le=100_000)


@router.get("/agents/{agent_id:path}/insights")
async def insights(agent_id: AgentId, caller: Learner, gateway: GatewayDep) -> Insights:
    """See whether learning helps: the lift, each skill's record, canaries, harmful rules and cost."""
    return await gateway.run(agent_insights, caller, agent_id)


@router.get("/agents/{agent_id:path}/export", response_class=StreamingResponse)
async def export(
    agent_id: AgentId, page: Annotated[ExportPage, Query()], caller: Reviewer, gateway: GatewayDep
) -> StreamingResponse:
    """Stream the agent's runs as JSON Lines, oldest first, with their rewards and the skills served."""
    pages = await gateway.run(export_runs, caller, agent_id, **page.model_dump())
    return StreamingResponse(pages, media_type="application/x-ndjson")
