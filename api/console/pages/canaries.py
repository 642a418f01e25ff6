from fastapi import Response

from afterwit.api.console.paging import LIMIT, paged
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Learning
from afterwit.learning.trials import MAX_UNITS, MIN_UNITS
from afterwit.models.fields import ObjectId
from afterwit.service import insights
from afterwit.service.provenance import block_names

router = page_router()

_WATCH_SECONDS = 10


@router.get("/canaries")
async def list_canaries(visit: Learning, after: ObjectId | None = None, watch: bool = False) -> Response:
    found = await visit.run(insights.list_canaries, visit.agent_id, limit=LIMIT, after=after)
    response = visit.page(
        "canaries",
        canaries=paged(found, lambda each: each.id),
        names=await visit.run(block_names, [each.skill_id for each in found]),
        watch=watch,
        min_units=MIN_UNITS,
        max_units=MAX_UNITS,
    )
    if watch:
        response.headers["Refresh"] = str(_WATCH_SECONDS)
    return response
