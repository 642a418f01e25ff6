"""Field types that clean and bound what callers send, whichever door it comes through."""

import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

MAX_BATCH = 1000
MAX_NESTING = 64
MAX_FIELDS = 100
SHARED_AGENT = "*"
"""The agent id of a skill that every agent of the tenant is served."""

T = TypeVar("T")

_AGENT_ID = r"[A-Za-z0-9][A-Za-z0-9._:@/-]{0,127}"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean_text(value: Any) -> Any:
    """Replace what Postgres cannot store (NUL, half a surrogate pair) with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value


def _clean_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise ValueError(f"is nested more than {MAX_NESTING} levels deep")
    match value:
        case dict():
            return {clean_text(str(key)): _clean_json(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [_clean_json(item, depth + 1) for item in value]
        case float() if not math.isfinite(value):
            raise ValueError("holds NaN or an infinity, which JSON cannot represent")
        case None | bool() | int() | float() | str():
            return clean_text(value)
    raise ValueError(f"holds a {type(value).__name__}, which JSON cannot represent")


def _refuse_unstorable(value: Any) -> Any:
    # Cleaning an id could make two different ids equal.
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("must not contain NUL or half a surrogate pair")
    return value


def _refuse_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be blank")
    return value


def _to_utc(moment: datetime) -> datetime:
    if not 1900 <= moment.year <= 2999:
        raise ValueError("must lie between the years 1900 and 2999")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class Closed(BaseModel):
    """Refuses unknown fields."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_many_fields(cls, data: Any) -> Any:
        # Each unknown field would get an error of its own, a hundred times its size.
        if isinstance(data, dict) and len(data) > MAX_FIELDS:
            raise ValueError(f"has more than {MAX_FIELDS} fields")
        return data


Cleaned = BeforeValidator(clean_text)
NotBlank = AfterValidator(_refuse_blank)
Exact = BeforeValidator(_refuse_unstorable)

Items = Annotated[list[T], Field(fail_fast=True)]
"""Only the first bad item is reported: an error for each of a million would fill the memory."""
Text = Annotated[str, Cleaned]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_clean_json)]
Timestamp = Annotated[datetime, AfterValidator(_to_utc)]
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]

TenantId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:@-]{0,63}$")]
AgentId = Annotated[str, StringConstraints(pattern=f"^{_AGENT_ID}$")]
SkillOwner = Annotated[str, StringConstraints(pattern=rf"^(\*|{_AGENT_ID})$")]
SkillName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]{1,63}$")]
UserId = Annotated[str, StringConstraints(min_length=1, max_length=256), Exact]
CallerId = Annotated[str, StringConstraints(max_length=256), Exact]
"""An id that the caller chooses, such as a session id or an idempotency key."""
ObjectId = Annotated[str, StringConstraints(max_length=64), Exact]
"""An id that Afterwit gave out."""
