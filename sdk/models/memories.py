"""Memories and profiles as an operator reads and edits them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from afterwit.models.fields import (
    Closed,
)
from afterwit.models.loop import MemoryKind, MemoryText


class Memory(BaseModel):
    id: str
    agent_id: str
    user_id: str | None
    kind: MemoryKind
    content: str
    confidence: float
    valid_from: datetime
    invalid_at: datetime | None
    superseded_by: str | None
    sources: list[str]
    status: Literal["active", "pending"] = "active"
    held_for: list[str] = Field(default_factory=list)
    """Why it is pending: safety findings, or `propose_only`."""
    replaces: str | None = None
    """The memory that a pending one will supersede."""


class MemoryEdit(Closed):
    content: MemoryText


class ApprovedMemory(BaseModel):
    status: Literal["active"] = "active"
    memory_id: str
    """Its own id, unless the same text became live while it waited."""


class UserProfile(BaseModel):
    card: str
    """Empty while it is stale."""
    updated_at: datetime
    stale: bool
