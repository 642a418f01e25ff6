"""What an admin reads: the audit log, webhook deliveries, and what erasure and retention took out."""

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
    """Its subject was deleted before it could be sent."""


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


class Purged(BaseModel):
    """What retention took out."""

    episodes: int = 0
    """Runs that lost their text."""
    unlearned: int = 0
    """Those of them that had not been learned from."""
    recalls: int = 0
    audit_entries: int = 0
    deliveries: int = 0
    has_more: bool
    """Time ran out first."""
