"""`/mcp`, behind the same keys and limits as every other route."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskStatus
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterwit.api.dependencies import ConfinedLearner
from afterwit.api.gateway import Gateway

if TYPE_CHECKING:
    from afterwit.api.mcp_server import McpServer

router = APIRouter(include_in_schema=False)


class McpOnDemand:
    """Starts the MCP server at its first request, since importing its SDK would slow every start."""

    def __init__(self, gateway: Gateway, allowed_hosts: Sequence[str], max_request_bytes: int) -> None:
        self._arguments = gateway, allowed_hosts, max_request_bytes
        self._server: McpServer | None = None
        self._starting = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        app.state.mcp = self
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    async def server(self) -> "McpServer":
        async with self._starting:
            self._server = self._server or await self._tasks.start(self._run)
        return self._server

    async def _run(self, task_status: TaskStatus["McpServer"]) -> None:
        server = await anyio.to_thread.run_sync(self._load)
        async with server.transport.run():
            task_status.started(server)
            await anyio.sleep_forever()

    def _load(self) -> "McpServer":
        from afterwit.api.mcp_server import McpServer

        return McpServer(*self._arguments)


class _AnsweredBy(Response):
    """Hands the request on to another ASGI app, once this route's dependencies have let it in."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


@router.api_route("/mcp", methods=["POST", "GET", "DELETE"])
@router.api_route("/mcp/", methods=["POST", "GET", "DELETE"])
async def mcp(request: Request, caller: ConfinedLearner) -> Response:
    if request.method != "POST":
        raise HTTPException(405, "This MCP server keeps no sessions or streams.", {"Allow": "POST"})
    server: McpServer = await request.app.state.mcp.server()
    await server.check_host(request)
    request.state.caller = caller
    return _AnsweredBy(server.transport.handle_request)
