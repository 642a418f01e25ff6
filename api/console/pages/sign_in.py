from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse

from afterwit.api.console import cookie
from afterwit.api.console.links import link, own_page
from afterwit.api.console.routing import page_router, sign_in_page
from afterwit.api.console.visit import caller_with
from afterwit.api.dependencies import GatewayDep
from afterwit.api.gateway import Gateway
from afterwit.models.fields import Text
from afterwit.service import sessions
from afterwit.service.errors import BadRequestError, UnauthenticatedError
from afterwit.service.sessions import Credential

router = page_router()


@router.get("/sign-in")
async def follow_link(request: Request, gateway: GatewayDep, token: Text = "", back: Text = "") -> Response:
    if not token:
        return await sign_in_page(request, 200)
    if credential := await gateway.run(sessions.redeem_link, token):
        return await _start_session(request, gateway, credential, back)
    if await gateway.run(sessions.read_session, cookie.token_of(request)):
        return RedirectResponse(own_page(back), 303)
    raise UnauthenticatedError("This link has been used, or has expired. Sign in with a key.")


@router.post("/sign-in")
async def sign_in(
    request: Request,
    gateway: GatewayDep,
    key: Annotated[Text, Form(max_length=16_000)] = "",
    tenant: Annotated[Text, Form()] = "",
    back: Annotated[Text, Form()] = "",
) -> Response:
    if not key.strip():
        raise UnauthenticatedError("Enter a key or a token.")
    try:
        return await _start_session(request, gateway, Credential(key.strip(), tenant.strip()), back)
    except BadRequestError:
        raise UnauthenticatedError(
            "The bootstrap key needs a tenant, of up to 64 letters, digits or ._:@- characters."
        ) from None


@router.post("/sign-out")
async def sign_out(request: Request, gateway: GatewayDep) -> Response:
    await gateway.run(sessions.close_session, cookie.token_of(request))
    return RedirectResponse(link("sign-in"), 303)


async def _start_session(request: Request, gateway: Gateway, credential: Credential, back: str) -> Response:
    caller = await caller_with(request, credential)
    await gateway.run(sessions.close_session, cookie.token_of(request))
    response = RedirectResponse(own_page(back), 303)
    cookie.keep(request, response, await gateway.run(sessions.open_session, caller, credential.key))
    return response
