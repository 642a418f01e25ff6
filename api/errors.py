"""The one mapping from errors to HTTP."""

import math
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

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
    errors.UnavailableError: 503,
    DatabaseUnavailableError: 503,
    EmbedderUnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "3600"}, 503: {"Retry-After": "30"}}
_MAX_REPORTED = 20


def handle_errors(app: FastAPI) -> None:
    for kind in STATUSES:
        app.add_exception_handler(kind, _refuse)
    app.exception_handler(RequestValidationError)(_reject)


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    status = STATUSES[type(error)]
    return JSONResponse({"detail": str(error)}, status, _HEADERS.get(status))


async def _reject(_: Request, error: RequestValidationError) -> JSONResponse:
    problems = [
        {
            "type": problem["type"],
            "loc": [clean_text(part) for part in problem["loc"]],
            "msg": clean_text(problem["msg"]),
            "input": _echo(problem.get("input")),
        }
        for problem in error.errors()[:_MAX_REPORTED]
    ]
    return JSONResponse({"detail": problems}, 422)


def _echo(value: Any) -> Any:
    """Only a short scalar comes back: the rest may be huge, or not valid JSON."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str):
        return clean_text(value[:200])
    return value if isinstance(value, int | float) else None
