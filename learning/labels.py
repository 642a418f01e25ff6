"""How well a run went, by the most trustworthy explicit signal that it carries."""

from dataclasses import dataclass

from afterwit.learning.run import Run
from afterwit.learning.scanner import scan
from afterwit.models import Feedback, LabelSource, Outcome

OUTCOME_REWARDS = {Outcome.success: 1.0, Outcome.partial: 0.5, Outcome.failure: 0.0}


@dataclass(frozen=True)
class Label:
    reward: float
    source: LabelSource


def label(run: Run, feedback: Feedback | None) -> Label | None:
    if run.verification:
        return Label(float(run.verification.passed), LabelSource.self)
    if feedback:
        return Label(feedback.score, LabelSource.human)
    if run.outcome in OUTCOME_REWARDS:
        return Label(OUTCOME_REWARDS[run.outcome], LabelSource.self)
    reaction = scan(run.dialogue)
    if reaction.objected or reaction.approved:
        return Label(float(not reaction.objected), LabelSource.scanner)
    return None


def success_rate(total_reward: float, labelled: int) -> float | None:
    """The mean of a Beta(1, 1) prior after these rewards."""
    return (1 + total_reward) / (2 + labelled) if labelled else None
