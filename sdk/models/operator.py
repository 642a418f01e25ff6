"""What an operator reads and writes: skills, memories, episodes, agents and keys."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from afterwit.models.fields import (
    AgentId,
    Cleaned,
    Closed,
    Items,
    NotBlank,
    SkillName,
    SkillOwner,
    Text,
    Timestamp,
    UserId,
)
from afterwit.models.loop import MemoryKind, MemoryText, Message, Outcome, Request, ToolCall, Verification

Cap = Annotated[int, Field(ge=0, le=1)]
"""How often a structural op may be applied in one cycle."""


class Governance(StrEnum):
    auto = "auto"
    propose_only = "propose_only"
    """Nothing that is learned takes effect until a reviewer approves it."""


class Section(StrEnum):
    """The parts of a skill, in the order in which they are written."""

    steps = "steps"
    pitfalls = "pitfalls"
    heuristics = "heuristics"
    verification = "verification"
    snippets = "snippets"
    notes = "notes"


class Permission(StrEnum):
    """A key's scopes. They are independent: `admin` does not imply `learn`."""

    learn = "learn"
    review = "review"
    admin = "admin"


class Lane(StrEnum):
    """Live runs are learned from before any backfill."""

    live = "live"
    backfill = "backfill"


class LabelSource(StrEnum):
    human = "human"
    self = "self"
    scanner = "scanner"
    teacher = "teacher"


class BulletIn(BaseModel):
    section: Section = Section.steps
    content: Annotated[str, Field(min_length=3, max_length=2000), Cleaned, NotBlank]
    issue: Text = ""
    keywords: Items[Text] = Field(default_factory=list)


class SkillIn(Request):
    _refused = dict.fromkeys(
        ("agent", "agentid", "scope", "user", "userid"), "a skill belongs to the agent named in `agent_id`"
    )

    agent_id: SkillOwner = "default"
    name: SkillName
    description: Annotated[str, Field(max_length=1024), Cleaned, NotBlank]
    bullets: Items[BulletIn] | None = Field(default=None, max_length=1000)
    body: Annotated[str, Field(max_length=200_000), Cleaned] | None = None
    """Markdown, read when there are no bullets."""
    tags: Items[Annotated[str, Field(max_length=64), Cleaned]] = Field(default_factory=list, max_length=50)


class SkillChange(BaseModel):
    changeset_id: str | None
    status: Literal["applied", "unchanged"]
    skill_id: str
    version: int
    warnings: list[str]


class Bullet(BaseModel):
    id: str
    section: Section
    content: str
    issue: str
    keywords: list[str]
    helpful: int
    harmful: int
    neutral: int
    used: int
    status: Literal["active", "removed"]
    sources: list[str]
    """The newest episodes that taught it."""


class Skill(BaseModel):
    id: str
    agent_id: str
    name: str
    description: str
    version: int
    status: str
    pinned: bool
    tags: list[str]
    uses: int
    success_rate: float | None
    bullets: list[Bullet]
    created_at: datetime
    updated_at: datetime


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


class UserProfile(BaseModel):
    card: str
    """Empty while it is stale."""
    updated_at: datetime
    stale: bool


class DailyUsage(BaseModel):
    day: date
    purpose: str
    calls: int
    input_tokens: int
    output_tokens: int


class Retried(BaseModel):
    retried: int


class Scheduled(BaseModel):
    status: Literal["scheduled"] = "scheduled"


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
