"""Learning again from an agent's newest runs."""

from pydantic import BaseModel, Field

from afterwit.models.agents import Scheduled


class ReplayIn(BaseModel):
    limit: int = Field(default=200, ge=1, le=5000)


class Replayed(Scheduled):
    episodes: int
