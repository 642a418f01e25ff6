"""Changes to skills, and their review."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field, StrictBool

from afterwit.models.fields import Cleaned
from afterwit.models.loop import Outcome, Verification
from afterwit.models.skills import Section


class OpType(StrEnum):
    create_skill = "create_skill"
    set_description = "set_description"
    add = "add"
    update = "update"
    remove = "remove"


class Risk(StrEnum):
    low = "low"
    medium = "medium"
    high = "high"


class ChangeSource(StrEnum):
    reflection = "reflection"
    evolution = "evolution"
    curation = "curation"
    api = "api"
    imported = "import"


class ChangeStatus(StrEnum):
    pending = "pending"
    approved = "approved"
    """It waits for another change's canary to end."""
    canary = "canary"
    applied = "applied"
    rejected = "rejected"
    failed = "failed"


class SkillOp(BaseModel):
    type: OpType
    skill: str
    reason: str | None = None
    description: str | None = None
    bullet_id: str | None = None
    was: str | None = None
    """The content of the rule that it changes."""
    section: Section | None = None
    content: str | None = None
    issue: str | None = None
    keywords: list[str] | None = None
    new_id: str | None = None
    merged_into: str | None = None


class _Change(BaseModel):
    agent_id: str
    status: ChangeStatus
    rationale: str
    source: ChangeSource
    risk: Risk
    eval_score: float | None
    baseline_score: float | None
    safety_findings: list[str]
    rejected_before: str | None
    """The id of a changeset with one of the same edits, which was rejected."""
    reviewer: str | None
    review_comment: str | None
    created_at: datetime


class Changeset(_Change):
    id: str
    skill_name: str
    ops: list[SkillOp]
    episode_ids: list[str]


class ProposedSkill(BaseModel):
    skill: str
    skill_id: str | None
    current_version: int
    current_skill_md: str
    proposed_skill_md: str
    diff: str
    ops: list[SkillOp]
    conflict: str | None = None
    """Why it can no longer be applied."""


class ProposalEvidence(BaseModel):
    episode_id: str
    task: str | None
    outcome: Outcome
    verification: Verification | None
    feedback_score: float | None
    created_at: datetime


class Proposal(_Change):
    changeset_id: str
    approve_url: str
    skills: list[ProposedSkill]
    evidence: list[ProposalEvidence]


class ReviewIn(BaseModel):
    approve: StrictBool
    comment: Annotated[str, Field(max_length=4000), Cleaned] | None = None
    skip_canary: bool = False


class Reviewed(BaseModel):
    status: ChangeStatus
    reason: str | None = None
    """Why an approved change failed."""
