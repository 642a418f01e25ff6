"""What a page says when a request fails, and what it keeps of the form that was sent."""

import logging
from http import HTTPStatus
from typing import NamedTuple

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from structlog.contextvars import get_contextvars

from afterwit.api.console import cookie
from afterwit.api.errors import STATUSES
from afterwit.models.fields import clean_text

logger = logging.getLogger(__name__)

_LABELS = {
    "content": "Text",
    "comment": "Comment",
    "task": "Task",
    "user": "User",
    "since": "Since",
    "until": "Until",
    "cron": "When",
    "last_hours": "Hours to cover",
}
"""The fields that a person types into, and that may be shown again. A key is not one of them."""
_CHOICES = ("approve", "skip_canary", "use_model")
_FORM_NAMES = {"query": "task", "user_id": "user"}
"""By the names that the wire models give them."""


class Failure(NamedTuple):
    status: int
    cause: str

    @property
    def title(self) -> str:
        return "That is not valid" if self.status in (400, 422) else HTTPStatus(self.status).phrase


class Typed(NamedTuple):
    name: str
    label: str
    text: str


class SentForm(NamedTuple):
    typed: list[Typed]
    choices: dict[str, object]


def failure_of(error: Exception) -> Failure:
    if isinstance(error, RequestValidationError | ValidationError):
        return Failure(422, " ".join(_problem(each["loc"], each["msg"]) for each in error.errors()))
    if isinstance(error, HTTPException):
        return Failure(error.status_code, error.detail)
    if status := STATUSES.get(type(error)):
        return Failure(status, str(error))
    logger.error("A page of the console failed", exc_info=error)
    request_id = get_contextvars().get("request_id")
    return Failure(500, f"This is a fault in Afterwit. Its log has more, under {request_id}.")


async def sent_form(request: Request) -> SentForm:
    """Nothing of a forged one, or another site could put its words on a page."""
    if not cookie.has_proved_form(request):
        return SentForm([], {})
    form = await request.form()
    return SentForm(
        [Typed(name, label, clean_text(str(form[name]))) for name, label in _LABELS.items() if name in form],
        {name: clean_text(form[name]) for name in _CHOICES if name in form},
    )


def _problem(place: tuple[object, ...], message: str) -> str:
    message = message.removeprefix("Value error, ")
    if not place:
        return f"{message[:1].upper()}{message[1:]}."
    name = str(place[-1])
    return f"{_LABELS.get(_FORM_NAMES.get(name, name), f'`{name}`')}: {message}."
