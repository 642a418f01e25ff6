"""Whose fault an error response is."""

import re
from collections.abc import Mapping

from afterwit.llm.providers.errors import (
    CONTEXT_EXCEEDED,
    BadReplyError,
    ModelError,
    ModelUnavailableError,
    TooLongError,
)

# A status alone misleads: a spend cap may come as 400, 402 or 429, and a full context as 400 or 500.
_SPEND_CAP = re.compile(
    r"spend_limit_reached|insufficient_quota|billing_hard_limit|api usage limits|credit balance is too low",
    re.I,
)
_CONTEXT_FULL = re.compile(
    r"prompt is too long|context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(available )?context|context size has been exceeded",
    re.I,
)
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|invalid[ _]model|not a valid model|model '[^']*' not found", re.I
)
_ACCOUNT_BLOCKED = re.compile(r"organization_on_hold|inference_geo_required|cmek_key_disabled")
_SECONDS = re.compile(r"[0-9]{1,9}(\.[0-9]+)?")


def error_for(status: int, headers: Mapping[str, str], body: str) -> ModelError:
    asked = _SECONDS.fullmatch(headers.get("retry-after", ""))

    def unavailable(cause: str, *, transient: bool = False) -> ModelUnavailableError:
        retry_after = float(asked[0]) if asked else None
        return ModelUnavailableError(f"{cause} (HTTP {status})", retry_after=retry_after, transient=transient)

    if status == 402 or _SPEND_CAP.search(body):
        return unavailable("the account has reached its spend limit")
    if status == 413 or _CONTEXT_FULL.search(body):
        return TooLongError(f"{CONTEXT_EXCEEDED} (HTTP {status})")
    if status == 401 or _BAD_KEY.search(body):
        return unavailable("the provider refused the API key")
    if status == 403 or _ACCOUNT_BLOCKED.search(body):
        return unavailable("the account may not use this model")
    if status == 404 or _UNKNOWN_MODEL.search(body):
        return unavailable("the provider has no such model, or the base URL is wrong")
    if status in (400, 422):
        return BadReplyError(f"the provider rejected the request (HTTP {status})")
    if status == 429:
        return unavailable("the provider's rate limit was reached", transient=True)
    if status == 529 or "overloaded_error" in body:
        return unavailable("the provider is overloaded", transient=True)
    # Gateways report a failure under 200 once they have sent their headers.
    return unavailable("the provider failed", transient=status in (200, 408, 409) or status >= 500)
