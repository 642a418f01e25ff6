"""The one mapping from errors to HTTP."""

import math
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from google.rpc import code_pb2, status_pb2  # type: ignore[import-untyped]
from starlette.exceptions import HTTPException

from afterwit.api import otlp
from afterwit.models.fields import clean_text
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.service import errors
from afterwit.store.database import DatabaseUnavailableError

STATUSES: dict[type[Exception], int] = {
    errors.BadRequestError: 400,
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.OverBudgetError: 429,
    errors.RateLimitedError: 429,
    errors.UnavailableError: 503,
    DatabaseUnavailableError: 503,
    EmbedderUnavailableError: 503,
}
_HEADERS: dict[type[Exception], dict[str, str]] = {
    errors.UnauthenticatedError: {"WWW-Authenticate": "Bearer"},
    errors.OverBudgetError: {"Retry-After": "3600"},
    errors.RateLimitedError: {"Retry-After": "60"},
    **{kind: {"Retry-After": "30"} for kind, status in STATUSES.items() if status == 503},
}
# An exporter drops its spans if it is told to wait past its timeout, which is 10 s by default.
_OTLP_RETRY_AFTER = "2"
_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_MAX_REPORTED = 20


def handle_errors(app: FastAPI) -> None:
    for kind in STATUSES:
        app.add_exception_handler(kind, _refuse)
    app.exception_handler(RequestValidationError)(_reject)
    app.exception_handler(HTTPException)(_refuse_http)


async def _refuse(request: Request, error: Exception) -> Response:
    kind = type(error)
    return await _refuse_http(request, HTTPException(STATUSES[kind], str(error), _HEADERS.get(kind)))


async def _refuse_http(request: Request, error: HTTPException) -> Response:
    if not _is_otlp(request):
        return await http_exception_handler(request, error)
    code = _RPC_CODES.get(error.status_code, code_pb2.INVALID_ARGUMENT)
    response = otlp.reply(request, status_pb2.Status(code=code, message=error.detail), error.status_code)
    response.headers.update(error.headers or {})
    if "Retry-After" in response.headers:
        response.headers["Retry-After"] = _OTLP_RETRY_AFTER
    return response


async def _reject(request: Request, error: RequestValidationError) -> Response:
    problems = [
        {
            "type": problem["type"],
            "loc": [clean_text(part) for part in problem["loc"]],
            "msg": clean_text(problem["msg"]),
            "input": _echo(problem.get("input")),
        }
        for problem in error.errors()[:_MAX_REPORTED]
    ]
    if _is_otlp(request):
        cause = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in problems)
        return await _refuse_http(request, HTTPException(400, cause))
    return JSONResponse({"detail": problems}, 422)


def _is_otlp(request: Request) -> bool:
    return request.url.path.removeprefix(request.scope.get("root_path", "")) in otlp.PATHS


def _echo(value: Any) -> Any:
    """Only a short scalar comes back: the rest may be huge, or not valid JSON."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str):
        return clean_text(value[:200])
    return value if isinstance(value, int | float) else None
