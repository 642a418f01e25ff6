import asyncio

from fastapi import Response

from afterwit.api.console.paging import LIMIT, Offset, paged, sliced
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Confined, Reviewing
from afterwit.models.fields import ObjectId
from afterwit.service import history
from afterwit.service.agents import workflow_id
from afterwit.service.episodes import read_episode
from afterwit.service.provenance import legacy_of
from afterwit.store.history import Which

router = page_router()


@router.get("/runs")
async def list_runs(visit: Reviewing, which: Which = "all", after: ObjectId | None = None) -> Response:
    """For reviewers, like the export: a key that can only learn must know a run's id to read it."""
    found = await visit.run(history.list_runs, visit.agent_id, which, limit=LIMIT, after=after)
    return visit.page("runs", runs=paged(found, lambda run: run.id))


@router.get("/run")
async def read_run(visit: Confined, run: ObjectId, messages: Offset = 0, calls: Offset = 0) -> Response:
    await visit.gateway.require_episode(visit.caller, run)
    episode, legacy = await asyncio.gather(visit.run(read_episode, run), visit.run(legacy_of, run))
    visit.turn_to(episode.agent_id)
    return visit.page(
        "run",
        run=episode,
        legacy=legacy,
        messages=sliced(episode.messages, messages),
        calls=sliced(episode.tool_calls, calls),
        workflow_id=workflow_id(visit.caller.tenant_id, episode.agent_id),
    )
