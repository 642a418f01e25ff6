"""How an agent's learning stands, and what an operator can set for it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from afterwit.models.fields import (
    Closed,
)

Cap = Annotated[int, Field(ge=0, le=1)]
"""How often a structural op may be applied in one cycle."""


class Governance(StrEnum):
    auto = "auto"
    propose_only = "propose_only"
    """Nothing that is learned takes effect until a reviewer approves it."""


class Pending(BaseModel):
    live: int
    backfill: int
    memories: int = 0
    """Those that the language model has yet to compare with their neighbours."""
    pack: bool = False
    embeddings: int = 0
    """Skills and memories that are found by words alone until they have a vector from the embedder in use."""


class Failure(BaseModel):
    reason: str
    at: datetime


class OpCounts(BaseModel):
    split: int = 0
    merge: int = 0
    prune: int = 0
    connect: int = 0


class Materialization(BaseModel):
    pack_id: str
    promoted: bool
    reason: str
    at: datetime | None


class AgentRuntime(BaseModel):
    agent_id: str
    mode: Literal["cold_start", "live_priority", "background_catchup", "caught_up"]
    pending: Pending
    learned: int
    set_aside: int
    skills: int
    memories: int
    paused: bool
    active_pack: str
    handoff: Literal["init_priors", "learned_router"]
    last_materialization: Materialization | None
    last_failure: Failure | None
    waiting_for: str | None
    """Why the work that needs the language model is held up, if it is."""
    last_cycle_at: datetime | None
    workflow_id: str


class AgentSettings(Closed):
    """A request changes only the fields that it names."""

    single_user: bool = False
    """The agent has one user, so facts and preferences are also taken from runs with no user id."""
    paused: bool = False
    """Runs are still recorded, and wait."""
    governance_mode: Governance | None = None
    holdout_rate: float | None = Field(default=None, ge=0, le=0.5)
    """The share of users who get nothing that was learned. For both, null means the deployment's setting."""
    split_cap: Cap = 1
    merge_cap: Cap = 1
    prune_cap: Cap = 1
    connect_cap: Cap = 1
    connect_after_interactions: int = Field(default=2, ge=0, le=1000)
    reshape_after_feedback: int = Field(default=1, ge=0, le=1000)
    """How many feedback events split, merge and prune wait for."""


class Retried(BaseModel):
    retried: int


class Scheduled(BaseModel):
    status: Literal["scheduled"] = "scheduled"
