"""Which rules are duplicates, how unused skills age, and which edits and skills are worth a trial."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from afterwit.learning.grounding import numbers
from afterwit.learning.reflection import accepted_rule, rewords

STALE_AFTER_DAYS = 14
ARCHIVED_AFTER_DAYS = 30
_RUNS_BETWEEN_NOMINATIONS = 10
_WEAK_BELOW = 0.7
_LEAST_GAIN = 0.05
# Symbols and a number's own punctuation count as words: "> 1.5" is not "< 1,5".
_TOKEN = re.compile(r"\w+(?:[.,:]\w+)*|[^\w\s.,;:!`\"]")
_FILLER = re.compile(r"^(?:(?i:always|please) )+|\b(?:[Tt]he|an?)(?= \w)")
_LEADING_CLAUSE = re.compile(r"((?:before|after|if|when|unless|for) [^,]+), ([^,]+)", re.IGNORECASE)


def wording(rule: str) -> tuple[str, ...]:
    """Equal for rules of the same words, whatever their filler, punctuation, case and leading clause.

    Closeness of meaning is not enough, since a merge is for good: "copy to staging" is close to "copy from staging".
    """
    if clauses := _LEADING_CLAUSE.fullmatch(rule):
        rule = f"{clauses[2]} {clauses[1]}"
    return tuple(_TOKEN.findall(_FILLER.sub(" ", rule).casefold())) or (rule,)


def status_by_use(
    last_used: datetime, working_days: Sequence[datetime]
) -> Literal["active", "stale", "archived"]:
    """Only days on which the agent worked count, so an idle agent loses nothing."""
    unused_for = sum(start > last_used for start in working_days)
    if unused_for >= ARCHIVED_AFTER_DAYS:
        return "archived"
    return "stale" if unused_for >= STALE_AFTER_DAYS else "active"


def is_harmful(helped: int, harmed: int) -> bool:
    return harmed >= max(3, helped + 2)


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
