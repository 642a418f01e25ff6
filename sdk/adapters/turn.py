"""What an agent is given for one turn, and what it reports back."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from afterwit.models import Message, Outcome, ToolCall, Verification


@dataclass
class Turn:
    """Put `instructions` in the system prompt, offer `tools`, and report what happens.

    Reports take any value, such as a tool's own result object, and keep it as JSON or text.
    """

    instructions: str = ""
    recall_id: str | None = None
    tools: list[Callable[..., Any]] = field(default_factory=list)
    outcome: Outcome = Outcome.unknown
    messages: list[Message] = field(default_factory=list)
    """Starts with the task."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    verification: Verification | None = None
    skills_loaded: list[str] = field(default_factory=list)
    """Filled by this turn's `skill_view` tool."""
    metadata: dict[str, Any] = field(default_factory=dict)
    episode_id: str | None = None
    """Set once the turn has ended and is recorded."""
    task: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    idempotency_key: str | None = None
    """Turns that share one are stored as one episode, the first."""
    started: float = field(default_factory=time.monotonic)

    def add_message(self, role: str, content: object) -> None:
        self.messages.append(Message(role=role, content=_as_text(content) or ""))

    def add_tool_call(
        self, name: str, arguments: object = None, result: object = None, error: object = None
    ) -> None:
        self.tool_calls.append(
            ToolCall(
                name=name,
                arguments=plain if isinstance(plain := as_json(arguments), dict) else _as_text(plain),
                result=_as_text(result),
                error=_as_text(error),
            )
        )

    def verify(self, passed: bool, details: object = None, source: str = "verifier") -> None:
        """Report an objective check, such as a test run. It outranks `outcome`."""
        self.verification = Verification(passed=passed, details=_as_text(details), source=source)


def as_json(value: object) -> Any:
    """`value` in JSON's types, with text for whatever has none."""
    try:
        return json.loads(json.dumps(value, default=describe), parse_constant=str)
    except (TypeError, ValueError):  # A key that is not text, or a cycle.
        return str(value)


def describe(value: object) -> str:
    """`str`, except that an exception, whose message may be empty, also names its type."""
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}".removesuffix(": ")
    return str(value)


def _as_text(value: object) -> str | None:
    plain = value if isinstance(value, str) else as_json(value)
    return plain if plain is None or isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
