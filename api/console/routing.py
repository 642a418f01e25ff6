"""What every request to the console goes through: the forgery check, errors as pages, and protective headers."""

import logging
import secrets
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from structlog.contextvars import get_contextvars

from afterwit.api.console import cookie
from afterwit.api.console.links import own_page, this_page
from afterwit.api.console.rendering import render
from afterwit.api.errors import STATUSES
from afterwit.models.fields import clean_text
from afterwit.service.errors import UnauthenticatedError

logger = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute, dependencies=[Depends(cookie.refuse_forgery)])


async def sign_in_page(request: Request, status: int, problem: str = "") -> Response:
    """Stands in for the page that was asked for, and leads back to it."""
    held = cookie.token_of(request)
    token = held or secrets.token_urlsafe(32)  # It is no session, but the form needs a proof.
    response = render(
        request,
        "sign_in",
        status,
        problem=problem,
        proof=cookie.proof_for(token),
        back=await _origin(request),
    )
    if not held:
        cookie.keep(request, response, token)
    return response


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except UnauthenticatedError as error:
                response = await sign_in_page(request, 401, str(error))
            except Exception as error:
                status, cause = _explained(error)
                # Its links are relative, so it must be told when it is not where pages are.
                depth = request.path_params.get("rest", "").count("/")
                title = HTTPStatus(status).phrase
                response = render(
                    request, "error", status, title=title, cause=clean_text(cause), root="../" * depth
                )
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


async def _origin(request: Request) -> str:
    if request.method == "POST":
        return own_page((await request.form()).get("back"))
    is_sign_in = request.url.path.endswith("/sign-in")
    return own_page(request.query_params.get("back") if is_sign_in else this_page(request))


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, RequestValidationError | ValidationError):
        return 422, " ".join(_problem(each["loc"], each["msg"]) for each in error.errors())
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if status := STATUSES.get(type(error)):
        return status, str(error)
    logger.error("A page of the console failed", exc_info=error)
    return 500, f"This is a fault in Afterwit. Its log has more, under {get_contextvars().get('request_id')}."


def _problem(place: tuple[object, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    return f"`{place[-1]}`: {message}." if place else f"{message[:1].upper()}{message[1:]}."
