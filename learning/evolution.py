"""Which skills are worth a model's edit, and which of its edits is worth a trial."""

from collections.abc import Mapping, Sequence

from afterwit.learning.grounding import numbers
from afterwit.learning.reflection import accepted_rule, rewords

_RUNS_BETWEEN_NOMINATIONS = 10
_WEAK_BELOW = 0.7
_LEAST_GAIN = 0.05


def is_weak(total_reward: float, labelled: int) -> bool:
    return total_reward < _WEAK_BELOW * labelled


def has_news(labelled: int, of_them_new: int) -> bool:
    """True once for every ten labelled runs, so that a model is not asked about the same runs each day."""
    return labelled // _RUNS_BETWEEN_NOMINATIONS > (labelled - of_them_new) // _RUNS_BETWEEN_NOMINATIONS


def accepted_rewording(text: str, old: str, shown: Sequence[str]) -> str | None:
    rule = accepted_rule(text)
    return rule if rule and rewords(rule, old) and numbers(rule) <= numbers(old, *shown) else None


def valid_scores(scores: Sequence[tuple[int, float]], versions: int) -> dict[int, float]:
    # Written so that NaN, which fails every comparison, is refused.
    return {version: score for version, score in scores if 0 <= version < versions and 0 <= score <= 1}


def winner(scores: Mapping[int, float]) -> int | None:
    """The version that clearly beats version 0. With no score for that one, none does."""
    if 0 not in scores:
        return None
    best = max(scores, key=scores.__getitem__)
    return best if round(scores[best] - scores[0], 6) >= _LEAST_GAIN else None
