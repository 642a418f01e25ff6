"""What an admin reads: the audit log, and what became of each webhook."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel


class AuditEntry(BaseModel):
    id: str
    actor: str
    action: str
    resource: str
    details: dict[str, Any]
    at: datetime


class DeliveryStatus(StrEnum):
    pending = "pending"
    """Not sent yet, or still being retried."""
    delivered = "delivered"
    failed = "failed"
    """Given up on."""
    skipped = "skipped"
    """What it told of was gone when its turn came."""


class Delivery(BaseModel):
    id: str
    """`<event>:<object id>`."""
    agent_id: str
    status: DeliveryStatus
    attempts: int
    last_error: str | None
    created_at: datetime
    delivered_at: datetime | None


class Erasure(BaseModel):
    id: str
    receipt: str
    """Not stored. The audit log holds the HMAC-SHA256 of the user's id under this key."""
    memories: int = 0
    episodes: int = 0
    recalls: int = 0
    rules: int = 0
    """Shared rules that too few other users' runs support."""
