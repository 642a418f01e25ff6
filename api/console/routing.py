"""What every request to the console goes through: the forgery check, errors as pages, and protective headers."""

import secrets
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from afterwit.api.console import cookie
from afterwit.api.console.failures import Failure, failure_of, sent_form
from afterwit.api.console.links import own_page, this_page
from afterwit.api.console.rendering import render
from afterwit.models.fields import clean_text
from afterwit.service.errors import UnauthenticatedError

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
        sent=await sent_form(request),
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
                response = await _error_page(request, failure_of(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


async def _error_page(request: Request, failure: Failure) -> Response:
    return render(
        request,
        "error",
        failure.status,
        title=failure.title,
        cause=clean_text(failure.cause),
        sent=await sent_form(request),
        back=await _origin(request) if cookie.has_proved_form(request) else None,
        # Its links are relative, so it must be told when it is not where pages are.
        root="../" * request.path_params.get("rest", "").count("/"),
    )


async def _origin(request: Request) -> str:
    if request.method == "POST":
        return own_page((await request.form()).get("back"))
    is_sign_in = request.url.path.endswith("/sign-in")
    return own_page(request.query_params.get("back") if is_sign_in else this_page(request))
