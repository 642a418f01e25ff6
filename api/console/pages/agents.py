import asyncio
from datetime import timedelta
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import RedirectResponse

from afterwit.api.console.charts import success_chart
from afterwit.api.console.paging import LIMIT, paged
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Learning, Reviewing, SignedIn
from afterwit.models import Permission
from afterwit.models.fields import AgentId
from afterwit.service import agents
from afterwit.service.history import success_trend
from afterwit.service.insights import agent_highlights, agent_lift

router = page_router()


@router.get("/")
async def list_agents(visit: SignedIn, after: AgentId | None = None) -> Response:
    """A key that cannot list them starts on a page that it can use."""
    if visit.caller.binding:
        return RedirectResponse(visit.link("recall", agent=visit.agent_id), 303)
    if visit.may(Permission.review) and not visit.may(Permission.learn):
        return RedirectResponse(visit.link("review"), 303)
    visit.caller.require(Permission.learn)
    found = await visit.run(agents.list_agents, limit=LIMIT, after=after)
    return visit.page("agents", agents=paged(found, lambda agent: agent.agent_id))


@router.get("/overview")
async def overview(visit: Learning, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    highlights, lift, runtime, trend = await asyncio.gather(
        visit.run(agent_highlights, visit.agent_id),
        visit.run(agent_lift, visit.agent_id),
        visit.run(agents.agent_runtime, visit.agent_id),
        visit.run(success_trend, visit.agent_id, timedelta(days=days)),
    )
    return visit.page(
        "overview",
        runtime=runtime,
        highlights=highlights,
        lift=lift,
        trend=trend,
        chart=success_chart(trend),
        days=days,
    )


@router.post("/learn-now")
async def learn_now(visit: Reviewing) -> Response:
    await visit.gateway.reflect(visit.caller, visit.agent_id)
    return await visit.done("learning")


@router.post("/retry")
async def retry(visit: Reviewing) -> Response:
    await visit.gateway.retry_set_aside(visit.caller, visit.agent_id)
    return await visit.done("retrying")
