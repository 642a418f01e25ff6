"""A span as it was sent, and the little of it that is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from afterwit.models import Message, Outcome, ToolCall, Verification

Attributes = dict[str, Any]


@dataclass(frozen=True, slots=True)
class SentSpan:
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    error: str | None
    """The status message, which may be empty, if the status is an error."""
    attributes: Attributes
    events: Sequence[tuple[str, Attributes]]
    resource: Attributes

    @property
    def ends_trace(self) -> bool:
        """A span is sent when it ends, so the outermost one comes last."""
        return self.parent_id is None


class Kind(StrEnum):
    agent = "agent"
    workflow = "workflow"
    chain = "chain"
    model = "model"
    tool = "tool"
    context = "context"
    """It only links other spans, or says something of the run, such as whose it is."""


class Span(BaseModel):
    """Its text is redacted."""

    id: str
    parent_id: str | None = None
    kind: Kind
    start_ns: int
    end_ns: int
    agent_id: str | None = None
    """Set by `afterwit.agent_id`."""
    implied_agent_id: str | None = None
    """From the request's header, or else the agent's name."""
    user_id: str | None = None
    session_id: str | None = None
    recall_id: str | None = None
    inputs: list[Message] = []
    outputs: list[Message] = []
    calls: list[ToolCall] = []
    """A tool span's own call; for any other, the calls of this turn that its messages show."""
    skill: str | None = None
    outcome: Outcome | None = None
    verification: Verification | None = None
    error: str | None = None
    framework: str | None = None
