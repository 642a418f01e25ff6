"""Packs, what operators teach them, and the events that they are built from."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from afterwit.models.agents import OpCounts
from afterwit.models.episodes import LabelSource
from afterwit.models.fields import Cleaned, Closed, Items, NotBlank, ObjectId, Score, Text, Timestamp


class Handoff(StrEnum):
    """Who decides the ranking beyond words and meaning."""

    init_priors = "init_priors"
    learned_router = "learned_router"


class AppliedOp(BaseModel):
    op: Literal["split", "merge", "prune", "connect"]
    blocks: Items[str]
    reason: str

    @model_validator(mode="after")
    def _has_its_blocks(self) -> Self:
        if len(self.blocks) != (2 if self.op in ("merge", "connect") else 1):
            raise ValueError("merge and connect take two blocks; split and prune take one")
        return self

    @property
    def key(self) -> str:
        return f"{self.op}:{'+'.join(self.blocks)}"


class WorkspaceSnapshot(BaseModel):
    digest: str
    files: int


class Manifest(BaseModel):
    """`manifest.json`. It holds no clock time, so equal inputs give equal bytes."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["afterwit.pack.v1"] = "afterwit.pack.v1"
    pack_id: str
    router_identity: str
    agent_id: str
    handoff: Handoff
    checksums: dict[str, str]
    model_fingerprints: dict[str, str]
    label_counts: dict[LabelSource, int]
    trained_through: datetime | None
    """The newest label from a run that the router was trained on."""
    workspace: WorkspaceSnapshot | None
    blocks: int
    structural_ops: OpCounts
    """How many of each were applied in the cycle that built it."""
    ops: Items[AppliedOp]
    """All that are in force, those of earlier packs included."""


class Pack(Manifest):
    model_config = ConfigDict(extra="ignore")

    status: Literal["active", "previous", "rejected"]
    reason: str
    """Why it was promoted or rejected."""
    created_at: datetime | None
    """None for the fast-boot pack, which every agent has from the start."""


class PackFiles(BaseModel):
    files: dict[Text, Text] = Field(fail_fast=True)
    """The text of each file, by its path within the pack's folder."""


class PackDiff(BaseModel):
    blocks_added: list[str]
    blocks_removed: list[str]
    blocks_changed: list[str]
    ops_added: list[AppliedOp]
    ops_removed: list[AppliedOp]
    router_changed: bool


class Rollback(BaseModel):
    pack_id: ObjectId | None = None
    """By default, the pack that was promoted before the active one."""


class Pinned(BaseModel):
    pinned: bool = True


class TeacherArtifactIn(Closed):
    """An operator's guidance. `content` is served; `block_id` with `task` labels that pairing for the router.

    A suppression of a block with no task prunes it everywhere, and an approval shields it from being pruned.
    """

    kind: Literal["teaching", "correction", "approval", "suppression"] = "teaching"
    content: Annotated[str, Field(max_length=4000), Cleaned, NotBlank] | None = None
    task: Annotated[str, Field(max_length=4000), Cleaned, NotBlank] | None = None
    block_id: ObjectId | None = None
    """A skill's id or name, or a shared memory's id."""

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        needed = "block_id" if self.kind in ("approval", "suppression") else "content"
        if getattr(self, needed) is None:
            raise ValueError(f"kind `{self.kind}` needs `{needed}`")
        return self


class TeacherArtifact(BaseModel):
    id: str
    kind: str
    content: str | None
    task: str | None
    block_id: str | None
    memory_id: str | None
    observed_at: datetime
    freshness: float
    """1 when it was last given, halving every 30 days."""


class BlockRecord(BaseModel):
    """A line of an event export: something shared that recall can serve."""

    type: Literal["block"] = "block"
    id: str
    kind: Literal["skill", "memory", "workspace", "teacher"]
    heading: str
    """The text by whose meaning it is found."""
    terms: str
    units: dict[str, str]
    """Its rules or sentences, by id."""
    digest: str
    changed_at: Timestamp
    whole: list[str] = []
    """Units that make sense only together, such as the steps of a procedure."""
    harmful: list[str] = []
    """Rules that runs have blamed more than credited."""
    by_topic: bool = False
    protected: bool = False
    suppressed: bool = False


class LabelEvent(BaseModel):
    """A line of an event export: what one recall served, and how the run went."""

    type: Literal["label"] = "label"
    id: str
    at: Timestamp
    query: str
    vector: str | None = None
    """Stands for a query whose text is not kept: half-precision floats, in base64."""
    embedder: str | None = None
    """The model that made `vector`."""
    skills: list[str]
    listed: list[str] = []
    loaded: list[str] = []
    memories: list[str] = []
    reward: Score
    source: LabelSource
    witness: str
    """Equal for one user's runs, without saying who that is."""
    from_operator: bool = False

    @property
    def place(self) -> tuple[datetime, str]:
        """Labels are ordered by this."""
        return self.at, self.id


class WorkspaceRecord(BaseModel):
    """A line of an event export: the workspace that blocks were loaded from."""

    type: Literal["workspace"] = "workspace"
    snapshot: WorkspaceSnapshot
