"""Passes over an agent's history, and the schedules that start them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from afterwit.models.fields import MAX_BATCH, AgentId, Closed, Timestamp

_HOURS_IN_A_YEAR = 366 * 24
_Hours = Annotated[int, Field(ge=1, le=100 * _HOURS_IN_A_YEAR)]
_UseModel = Annotated[bool, Field(description="Lets the language model read the runs, which spends tokens.")]


class BackfillIn(Closed):
    """With no bound, it covers all of the agent's history, so an unknown field is refused."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    agent_id: AgentId
    use_model: _UseModel = False
    since: Timestamp | None = None
    """Runs that occurred at this time or later."""
    until: Timestamp | None = None
    """Runs that occurred before this time."""
    last_hours: _Hours | None = None
    """In place of `since` and `until`: the hours before the backfill starts."""
    page_size: int = Field(default=500, ge=1, le=MAX_BATCH)
    """How many runs it sends to learning at a time."""

    @model_validator(mode="after")
    def _refuse_empty_range(self) -> Self:
        if self.last_hours and (self.since or self.until):
            raise ValueError("give either `last_hours` or `since` and `until`, not both")
        if self.since and self.until and self.since >= self.until:
            raise ValueError(
                f"`since` ({self.since.isoformat()}) must be before `until` ({self.until.isoformat()})"
            )
        return self


class BackfillOut(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    agent_id: str
    status: Literal["running", "completed", "cancelled", "failed"]
    since: datetime | None
    until: datetime | None
    use_model: bool
    total: int | None
    """The runs in the range; null until a worker has counted them."""
    done: int
    set_aside: int
    """Once it has completed: the runs in the range that learning still cannot handle."""
    reason: str | None
    """Why it waits, or why it failed."""
    started_at: datetime | None
    """Null until a worker has taken it up."""
    ended_at: datetime | None
    workflow_id: str


class BackfillScheduleIn(Closed):
    model_config = ConfigDict(use_attribute_docstrings=True)

    agent_id: AgentId
    use_model: _UseModel = False
    last_hours: _Hours
    """How far back each backfill goes."""
    every_minutes: int | None = Field(default=None, ge=1, le=60 * _HOURS_IN_A_YEAR)
    cron: str | None = Field(default=None, max_length=200, pattern=r"^[A-Za-z0-9*/, -]*$")
    """Minute, hour, day of the month, month and day of the week, in UTC."""

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        if cron is not None and len(cron.split()) != 5:
            raise ValueError("must have five fields: minute, hour, day of the month, month, day of the week")
        return cron and " ".join(cron.split())

    @model_validator(mode="after")
    def _one_timing(self) -> Self:
        if (self.every_minutes is None) == (self.cron is None):
            raise ValueError("give one of `every_minutes` and `cron`")
        return self


class BackfillSchedule(BackfillScheduleIn):
    model_config = ConfigDict(extra="ignore")

    id: str
    paused: bool
    next_run_at: datetime | None
