"""What an agent's learning has achieved, and its runs as they are exported."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

from afterwit.models.episodes import RecordedRun


class Lift(BaseModel):
    """The counts are of units: a user, or else a conversation, or else a recall."""

    verdict: Literal["helps", "hurts", "not yet known"]
    holdout_rate: float
    """As it is set now. At 0, the figures are those of the last holdout, if there was one."""
    treated_success: float | None
    treated_n: int
    holdout_success: float | None
    holdout_n: int
    lift: float | None
    lift_90ci: tuple[float, float] | None
    """Null, like `lift`, until both groups are large enough."""
    significant: bool


class SkillInsight(BaseModel):
    id: str
    name: str
    version: int
    status: str
    uses: int
    success_rate: float | None
    success_90ci: tuple[float, float] | None


class Experiment(BaseModel):
    id: str
    skill_id: str
    changeset_id: str
    status: Literal["running", "promoted", "rejected", "expired"]
    reason: str | None
    p_candidate_better: float | None
    """For display. The verdict follows `gain_90ci`."""
    gain_90ci: tuple[float, float] | None
    incumbent_n: int
    candidate_n: int
    created_at: datetime


class ProblemRule(BaseModel):
    id: str
    skill_id: str
    content: str
    helpful: int
    harmful: int


class LearningCost(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    by_purpose: dict[str, int]
    """Input and output tokens together."""


class Insights(BaseModel):
    agent_id: str
    learning_lift: Lift
    skills: list[SkillInsight]
    experiments: list[Experiment]
    pending_changesets: int
    problem_rules: list[ProblemRule]
    tenant_learning_cost_30d: LearningCost


class ServedSkill(BaseModel):
    skill_id: str
    version: int | None
    """Null if the run loaded it and its recall did not name it."""
    arm: str | None
    exp: str | None
    loaded: bool


class ExportedRun(RecordedRun):
    """With all that an import needs to store the run as it was."""

    episode_id: str
    idempotency_key: str | None
    reward: float | None
    reward_strength: Literal["strong", "judged", "weak"]
    served: list[ServedSkill]
    holdout: bool


class DailyUsage(BaseModel):
    day: date
    purpose: str
    calls: int
    input_tokens: int
    output_tokens: int
