"""Which runs are worth a model's reading, and which of its proposals about them can be accepted."""

from afterwit.learning.grounding import numbers, share_found, was_said
from afterwit.learning.labels import OUTCOME_REWARDS
from afterwit.learning.redaction import redact
from afterwit.learning.run import Run, error_of, is_assistant, is_user
from afterwit.learning.scanner import scan
from afterwit.learning.words import terms
from afterwit.models import Feedback, Outcome

MAX_EDITS = 3
MAX_MEMORIES = 8
_MIN_CONFIDENCE = 0.7
_MAX_RULE = 400
_MAX_MEMORY = 500


def _user_turns(run: Run) -> list[str]:
    return [text for text in (run.task, *(m.content for m in run.messages if is_user(m))) if text]


def result_of(reward: float | None) -> Outcome:
    if reward is None:
        return Outcome.unknown
    return Outcome.success if reward > 0.75 else Outcome.failure if reward < 0.5 else Outcome.partial


def fell_short(reward: float | None) -> bool:
    return result_of(reward) in (Outcome.failure, Outcome.partial)


def went_wrong(run: Run, feedback: Feedback | None, reward: float | None) -> bool:
    return (
        fell_short(reward)
        or bool(feedback and feedback.correction)
        or any(error_of(call) for call in run.tool_calls)
        or bool(scan(run.dialogue).corrections)
    )


def is_worth_reading(run: Run, feedback: Feedback | None, reward: float | None, *, has_user: bool) -> bool:
    """A run that simply went well has nothing to teach, unless its user may have said something lasting."""
    acted = bool(run.tool_calls or any(map(is_assistant, run.messages)))
    explained = bool(
        run.error or (run.verification and run.verification.details) or (feedback and feedback.correction)
    )
    if (acted or explained) and went_wrong(run, feedback, reward):
        return True
    return (acted and reward is None) or (
        has_user and any(len(terms(turn[:2000])) > 1 for turn in _user_turns(run))
    )


def judged_reward(outcome: str, confidence: float) -> float | None:
    # Written so that NaN, which fails every comparison, is refused.
    return OUTCOME_REWARDS[Outcome(outcome)] if _MIN_CONFIDENCE <= confidence <= 1 else None


def accepted_rule(text: str) -> str | None:
    rule = " ".join(redact(text).split())
    return rule if len(rule) <= _MAX_RULE and len(terms(rule)) >= 2 else None


def rewords(rule: str, old: str) -> bool:
    """Whether a rule can stand in for the old one: it is about the same thing, and keeps its limits."""
    return numbers(old) <= numbers(rule) and share_found(old, [rule]) >= 0.5


def accepted_memory(text: str, run: Run) -> str | None:
    """Only what the user said: a memory that the agent merely repeated gains no evidence from that."""
    memory = " ".join(redact(text).split())
    return memory if len(memory) <= _MAX_MEMORY and was_said(memory, _user_turns(run)) else None
