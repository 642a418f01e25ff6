"""What an agent sends and receives: recall, record, feedback, remember and ask."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, model_validator

from afterwit.models.fields import (
    AgentId,
    CallerId,
    Cleaned,
    Items,
    JsonObject,
    NotBlank,
    ObjectId,
    Score,
    Text,
    Timestamp,
    UserId,
)


class Outcome(StrEnum):
    success = "success"
    failure = "failure"
    partial = "partial"
    unknown = "unknown"


class MemoryKind(StrEnum):
    fact = "fact"
    preference = "preference"
    lesson = "lesson"


MAX_QUERY_CHARS = 100_000
MemoryText = Annotated[str, Field(max_length=4000), Cleaned, NotBlank]

_SCOPE_NAMES = ("agent", "agentid", "agentids", "uid", "user", "userid", "userids", "username", "scopes")
_FILTER_NAMES = (
    *("after", "before", "categories", "category", "filter", "filters", "kind", "kinds", "memorykind"),
    *("memorytype", "metadata", "since", "status", "tag", "tags", "type", "types", "until", "where"),
)


class Request(BaseModel):
    """Ignores unknown fields, except those whose loss would widen a scope or drop a filter."""

    _refused: ClassVar[dict[str, str]] = dict.fromkeys(
        _SCOPE_NAMES, 'name the agent and the user as "scope": {"agent_id": ..., "user_id": ...}'
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_fields(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for name in data.keys() - cls.__pydantic_fields__.keys():
                if advice := cls._refused.get(str(name).lower().replace("_", "").replace("-", "")):
                    raise ValueError(f"`{name}` is not a field here: {advice}")
        return data


class Scope(Request):
    agent_id: AgentId = "default"
    user_id: UserId | None = None


class RecallRequest(Request):
    _refused = Request._refused | dict.fromkeys(_FILTER_NAMES, "recall does not support this filter")

    scope: Scope = Field(default_factory=Scope)
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS), Cleaned]
    session_id: CallerId | None = None
    max_skills: int | None = Field(default=None, ge=0, le=100)
    max_memories: int | None = Field(default=None, ge=0, le=1000)
    as_of: Timestamp | None = None
    include_profile: bool = True
    max_tokens: int | None = Field(default=None, ge=0, le=1_000_000)
    """A budget for `instructions`; 4,000 by default."""
    min_score: float | None = Field(default=None, allow_inf_nan=False)
    explain: bool = False


class Explanation(BaseModel):
    parts: dict[str, float]
    """They add up to the score."""
    sources: list[str]
    """The runs that taught it, or the file that it came from."""


class BulletRef(BaseModel):
    id: str
    section: str
    content: str


class SkillRef(BaseModel):
    id: str
    name: str
    description: str
    version: int
    score: float
    arm: Literal["incumbent", "candidate"] | None = None
    bullets: list[BulletRef] | None = None
    partial: bool = False
    """Some of its rules are not shown."""
    explain: Explanation | None = None


class MemoryRef(BaseModel):
    id: str
    kind: MemoryKind
    content: str
    score: float
    valid_from: datetime
    explain: Explanation | None = None


class RecallResponse(BaseModel):
    recall_id: str
    instructions: str
    skills: list[SkillRef]
    skill_index: list[SkillRef]
    memories: list[MemoryRef]
    profile: str | None = None
    holdout: bool = False
    degraded: bool = False
    """The embedder did not answer in time, so only words were matched; or a large scope is still loading."""


class Message(BaseModel):
    role: Text
    content: Text


class ToolCall(BaseModel):
    name: Text
    arguments: JsonObject | Text | None = None
    result: Text | None = None
    error: Text | None = None


class Verification(BaseModel):
    passed: bool
    details: Text | None = None
    source: Text = "verifier"


class EpisodeIn(Request):
    scope: Scope = Field(default_factory=Scope)
    idempotency_key: CallerId | None = None
    session_id: CallerId | None = None
    recall_id: ObjectId | None = None
    task: Text | None = None
    messages: Items[Message] = Field(default_factory=list)
    tool_calls: Items[ToolCall] = Field(default_factory=list)
    outcome: Outcome = Outcome.unknown
    verification: Verification | None = None
    error: Text | None = None
    duration_ms: int | None = Field(default=None, ge=0, lt=2**53)
    framework: Annotated[str, Field(max_length=64), Cleaned] | None = None
    skills_loaded: Items[Text] = Field(default_factory=list, max_length=1000)
    metadata: JsonObject = Field(default_factory=dict)
    occurred_at: Timestamp | None = None
    """When an imported run took place."""


class EpisodeOut(BaseModel):
    episode_id: str
    reflection_scheduled: bool


class FeedbackIn(BaseModel):
    episode_id: ObjectId
    score: Score
    comment: Annotated[str, Field(max_length=100_000), Cleaned] | None = None
    correction: Annotated[str, Field(max_length=4000), Cleaned] | None = None
    source: Text = "user"


class MemoryIn(Request):
    scope: Scope = Field(default_factory=Scope)
    kind: MemoryKind = MemoryKind.fact
    content: MemoryText
    valid_from: Timestamp | None = None
    """When it became true."""
    replaces: ObjectId | None = None
    """The id of the memory, in the same scope, that this one supersedes."""


class AskIn(Request):
    scope: Scope = Field(default_factory=Scope)
    question: Annotated[str, Field(max_length=100_000), Cleaned]


class AskOut(BaseModel):
    answer: str
    evidence: list[str]


class EpisodeIds(BaseModel):
    episode_ids: list[str]
    created: int
    """How many of them were new."""


class MemoryIds(BaseModel):
    memory_ids: list[str]
    pending: list[str] = Field(default_factory=list)
    """Those of the ids that are held for review, and not recalled until they are approved."""
    known: list[str] = Field(default_factory=list)
    """Those of the ids whose memory was already stored."""


class LatestEpisode(BaseModel):
    episode_id: str
    task: str | None
    created_at: datetime
