from importlib.metadata import version

from fastapi import FastAPI

from afterwit.api.errors import handle_errors
from afterwit.api.gateway import Gateway
from afterwit.api.middleware import BoundedBody, Observed
from afterwit.api.routes import (
    admin,
    agents,
    backfills,
    curation,
    health,
    insights,
    keys,
    loop,
    memories,
    packs,
    review,
    skills,
    traces,
    workspaces,
)


def create_app(gateway: Gateway, *, max_request_bytes: int) -> FastAPI:
    app = FastAPI(
        title="Afterwit",
        summary="Makes AI agents better at their job from their own runs.",
        version=version("afterwit"),
        redirect_slashes=False,  # Stock clients do not follow redirects.
        redoc_url=None,
    )
    app.state.gateway = gateway
    for routes in (
        loop,
        traces,
        memories,
        packs,
        skills,
        review,
        workspaces,
        agents,
        insights,
        curation,
        backfills,
        keys,
        admin,
        health,
    ):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(BoundedBody, max_bytes=max_request_bytes)
    app.add_middleware(Observed, metrics=gateway.metrics)
    return app
