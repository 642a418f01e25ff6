from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI
from opentelemetry.trace import TracerProvider
from starlette.types import Scope

from afterwit.api import console
from afterwit.api.authenticator import Authenticator
from afterwit.api.console.links import TemporalUi
from afterwit.api.errors import handle_errors
from afterwit.api.gateway import Gateway
from afterwit.api.middleware import PROBES, BoundedBody, Observed
from afterwit.api.routes import (
    admin,
    agents,
    backfills,
    curation,
    health,
    insights,
    keys,
    loop,
    mcp,
    memories,
    packs,
    review,
    skills,
    traces,
    workspaces,
)


def create_app(
    gateway: Gateway,
    authenticator: Authenticator,
    *,
    max_request_bytes: int,
    mcp_allowed_hosts: Sequence[str],
    tracer_provider: TracerProvider | None,
    temporal_ui: TemporalUi | None,
) -> FastAPI:
    app = FastAPI(
        title="Afterwit",
        summary="Makes AI agents better at their job from their own runs.",
        version=version("afterwit"),
        redirect_slashes=False,  # Stock clients do not follow redirects.
        redoc_url=None,
        lifespan=mcp.McpOnDemand(gateway, mcp_allowed_hosts, max_request_bytes).lifespan,
        telemetry={
            "tracer_provider": tracer_provider,
            "tracing": tracer_provider is not None,
            "exclude": _is_untraced,
            "metrics": False,
            "logs": False,  # They quote exceptions, which may quote a run.
            "auto_configure": False,
        },
    )
    app.state.gateway, app.state.authenticator = gateway, authenticator
    app.state.temporal_ui = temporal_ui
    for routes in (
        loop,
        mcp,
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
        console,
    ):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(BoundedBody, max_bytes=max_request_bytes)
    app.add_middleware(Observed, metrics=gateway.metrics)
    return app


def _is_untraced(scope: Scope) -> bool:
    """Probes are noise, and tracing the arrival of spans would never end if ours were sent here."""
    return bool(scope["path"].endswith(("/traces", *PROBES)))
