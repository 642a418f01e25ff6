"""What needs no sign-in: the static files, and the page for an address that has none."""

from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse

from afterwit.api.console.routing import page_router
from afterwit.service.errors import NotFoundError

router = page_router()

_STATIC = Path(__file__).parent.with_name("static")
_CACHED = {"Cache-Control": "max-age=300"}


@router.get("/console.css")
async def stylesheet() -> Response:
    return FileResponse(_STATIC / "console.css", headers=_CACHED)


@router.get("/icon.svg")
async def icon() -> Response:
    return FileResponse(_STATIC / "icon.svg", headers=_CACHED)


@router.get("/{rest:path}")
async def anything_else() -> Response:
    raise NotFoundError("The console has no such page.")
