"""API keys and their scopes."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from afterwit.models.fields import (
    AgentId,
    Cleaned,
    Closed,
    Items,
    NotBlank,
    Text,
    Timestamp,
    UserId,
)


class Permission(StrEnum):
    """A key's scopes. They are independent: `admin` does not imply `learn`."""

    learn = "learn"
    review = "review"
    admin = "admin"


class _KeyLimits(BaseModel):
    agent_id: AgentId | None = None
    """The one agent that the key can act for."""
    user_id: UserId | None = None
    """The one user that the key can act for."""
    expires_at: Timestamp | None = None


class ApiKeyIn(_KeyLimits, Closed):
    # A misspelt limit that was ignored would make a wider key than was meant.
    name: Annotated[str, Field(max_length=256), Cleaned, NotBlank]
    scopes: Items[Text] = Field(default_factory=lambda: [Permission.learn.value], min_length=1)


class NewApiKey(_KeyLimits):
    id: str
    key: str
    scopes: list[Permission]
    note: str = "Store this key now: it is not shown again."


class ApiKey(_KeyLimits):
    id: str
    name: str
    scopes: list[Permission]
    created_at: datetime
    last_used_at: datetime | None
