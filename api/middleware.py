"""What happens around every request. Plain ASGI, since each layer here is paid for by every recall."""

import logging
import re
import secrets
import time
import zlib

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from afterwit.api.metrics import Metrics

logger = logging.getLogger("afterwit.requests")

PROBES = ("/healthz", "/readyz", "/metrics")
_REQUEST_ID = re.compile(r"[\w.:/+=@-]{1,128}", re.ASCII)
_GZIP = 16 + zlib.MAX_WBITS


class Observed:
    """Gives each request an id, times it and logs it."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _REQUEST_ID.fullmatch(offered) else secrets.token_hex(16)
        bind_contextvars(request_id=request_id)  # Never unbound: uvicorn logs a crash after we have returned.
        started, status = time.perf_counter(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            route = getattr(scope.get("route"), "path_format", "unmatched")
            method, seconds = scope["method"], time.perf_counter() - started
            self._metrics.count_request(route, method, status, seconds)
            # The route's pattern, since a path or a query string may hold a user's id.
            fields = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            level = logging.ERROR if status >= 500 else logging.DEBUG if route in PROBES else logging.INFO
            logger.log(level, "Request answered", extra={"fields": fields})


class BoundedBody:
    """Inflates a gzip body, and refuses one that is too large before or after."""

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app, self._max_bytes = app, max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        encoding = headers.get("content-encoding", "identity").lower()
        inflater = zlib.decompressobj(_GZIP) if encoding == "gzip" else None
        received = inflated = 0

        async def receive_bounded() -> Message:
            nonlocal received, inflated
            if encoding not in ("identity", "gzip"):
                raise HTTPException(415, "The only content encoding supported is gzip.")
            self._check(int(headers.get("content-length", 0)))
            message = await receive()
            if message["type"] == "http.request":
                received += len(message["body"])
                self._check(received)
                if inflater:
                    try:
                        message["body"] = inflater.decompress(message["body"], self._max_bytes - inflated + 1)
                    except zlib.error:
                        raise HTTPException(400, "The body is not valid gzip.") from None
                    inflated += len(message["body"])
                    self._check(inflated)
                    if not message.get("more_body") and not inflater.eof:
                        raise HTTPException(400, "The gzip body is cut short.")
            return message

        await self._app(scope, receive_bounded, send)

    def _check(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"The body is larger than {self._max_bytes:,} bytes.")
