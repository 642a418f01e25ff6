"""The console's one cookie, and the proof that a form came from one of its own pages."""

import hmac
import secrets

from starlette.requests import Request
from starlette.responses import Response

from afterwit.service.errors import ForbiddenError

NAME = "afterwit_console"


def token_of(request: Request) -> str:
    return request.cookies.get(NAME, "")


def keep(request: Request, response: Response, token: str) -> None:
    """With no path, a browser sends it only under the console's own folder, whatever a proxy calls that."""
    # The header is believed from anyone, since it can only make the cookie stricter.
    is_secure = request.url.scheme == "https" or "https" in request.headers.get("x-forwarded-proto", "")
    response.set_cookie(NAME, token, path=None, secure=is_secure, httponly=True, samesite="lax")


def proof_for(token: str) -> str:
    return hmac.new(token.encode(), b"form", "sha256").hexdigest()


async def refuse_forgery(request: Request) -> None:
    """SameSite is not enough: to a browser, another port of this host is the same site."""
    if request.method != "POST":
        return
    token, proof = token_of(request), str((await request.form()).get("proof"))
    is_from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (token and is_from_here and secrets.compare_digest(proof.encode(), proof_for(token).encode())):
        raise ForbiddenError(
            "This form is out of date, or did not come from the console, so nothing was changed. "
            "Reload its page and try again. The console needs cookies."
        )
    request.state.has_proved_form = True


def has_proved_form(request: Request) -> bool:
    return hasattr(request.state, "has_proved_form")
