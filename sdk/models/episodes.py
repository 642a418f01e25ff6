"""A recorded run as an operator reads it, with how far learning has taken it."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel

from afterwit.models.loop import Message, Outcome, ToolCall, Verification


class Lane(StrEnum):
    """Live runs are learned from before any backfill."""

    live = "live"
    backfill = "backfill"


class LabelSource(StrEnum):
    human = "human"
    self = "self"
    scanner = "scanner"
    teacher = "teacher"


class Feedback(BaseModel):
    score: float
    comment: str | None
    correction: str | None
    source: str


class LearningState(BaseModel):
    state: Literal["pending", "done", "failed"]
    lane: Lane
    reason: str | None
    """Why it waits or was set aside."""
    reward: float | None
    label_source: LabelSource | None
    findings: list[str]
    """What the run showed: corrections, verifier messages and tool errors."""
    learned_at: datetime | None


class RecordedRun(BaseModel):
    user_id: str | None
    session_id: str | None
    task: str | None
    messages: list[Message]
    tool_calls: list[ToolCall]
    outcome: Outcome
    verification: Verification | None
    error: str | None
    duration_ms: int | None
    framework: str | None
    skills_loaded: list[str]
    metadata: dict[str, Any]
    feedback: Feedback | None
    occurred_at: datetime
    created_at: datetime


class Episode(RecordedRun):
    id: str
    agent_id: str
    recall_id: str | None
    learning: LearningState
