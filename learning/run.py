"""A recorded run, as it is stored and learned from."""

import json
import re
from typing import Any, Self

from pydantic import BaseModel

from afterwit.learning.redaction import redact, redact_json
from afterwit.models import EpisodeIn, Message, Outcome, ToolCall, Verification

_USER_ROLES = frozenset({"user", "human", "customer"})
_ASSISTANT_ROLES = frozenset({"assistant", "ai", "model", "agent"})
_ERROR_LABEL = re.compile(r"\s*(?:\w{0,40}(?:error|exception)|fatal)\s*(?:[:!]|\s-\s)\s*", re.IGNORECASE)


class Run(BaseModel):
    task: str | None = None
    messages: list[Message] = []
    tool_calls: list[ToolCall] = []
    outcome: Outcome = Outcome.unknown
    verification: Verification | None = None
    error: str | None = None
    duration_ms: int | None = None
    framework: str | None = None
    skills_loaded: list[str] = []
    metadata: dict[str, Any] = {}

    @classmethod
    def redacted(cls, episode: EpisodeIn) -> Self:
        run = cls.model_validate(redact_json(episode.model_dump(mode="json", include=set(cls.model_fields))))
        if not run.task:
            run.task = next((message.content for message in run.messages if is_user(message)), None)
        return run

    @property
    def dialogue(self) -> list[Message]:
        """What the user and the agent said. A system message carries recalled text, so it teaches nothing."""
        return [message for message in self.messages if is_user(message) or is_assistant(message)]


def is_user(message: Message) -> bool:
    return message.role.lower() in _USER_ROLES


def is_assistant(message: Message) -> bool:
    return message.role.lower() in _ASSISTANT_ROLES


def redact_optional(text: str | None) -> str | None:
    return redact(text) if text and text.strip() else None


def error_of(call: ToolCall) -> str | None:
    """The call's error, also where the tool returned it as an ordinary result."""
    text = call.error or call.result or ""
    if label := _ERROR_LABEL.match(text):
        return text[label.end() :]
    if '"error"' in text[:200] and isinstance(reply := as_json(text), dict) and (error := reply.get("error")):
        return str(error.get("message", error) if isinstance(error, dict) else reply.get("message", error))
    return call.error or None


def as_json(value: Any) -> Any:
    """Tools often pass JSON as a string; anything else comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value
