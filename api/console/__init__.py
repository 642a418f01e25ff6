"""The operator's console: pages rendered on the server, as one more door to the operations in `service/`.

Every page lies directly under `/console/` and every link is relative, so it works behind any path prefix.
"""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from afterwit.api.console.pages import (
    agents,
    backfills,
    canaries,
    memories,
    packs,
    recall,
    review,
    runs,
    sign_in,
    site,
    skills,
)

router = APIRouter(prefix="/console", include_in_schema=False)
# `site` comes last, since it answers whatever is left.
for pages in (sign_in, agents, recall, skills, runs, review, canaries, memories, packs, backfills, site):
    router.include_router(pages.router)


@router.get("")
async def enter() -> Response:
    return RedirectResponse("console/")
