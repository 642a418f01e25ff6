"""Which rules are duplicates or do harm, and how unused skills age."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

STALE_AFTER_DAYS = 14
ARCHIVED_AFTER_DAYS = 30
# Symbols and a number's own punctuation count as words: "> 1.5" is not "< 1,5".
_TOKEN = re.compile(r"\w+(?:[.,:]\w+)*|[^\w\s.,;:!`\"]")
_FILLER = re.compile(r"^(?:(?i:always|please) )+|\b(?:[Tt]he|an?)(?= \w)")
_LEADING_CLAUSE = re.compile(r"((?:before|after|if|when|unless|for) [^,]+), ([^,]+)", re.IGNORECASE)


def duplicate_key(rule: str) -> tuple[str, ...]:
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
