"""Keeps `instructions` within a number of tokens. It cuts only between rules and memories, and counts what it cut."""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from typing import Literal

from afterwit.models import MemoryKind
from afterwit.retrieval.instructions import estimate_tokens, render
from afterwit.retrieval.shown import Selection

DEFAULT_TOKENS = 4000
_MOST_PASSED_OVER = 20

Piece = tuple[Literal["profile", "memory", "rule", "listed"], int]
"""A place in the selection. A skill's piece occurs once for each of its rules."""


def within_budget(found: Selection, max_tokens: int) -> tuple[Selection, str]:
    """What is left of the selection, and its text."""
    if estimate_tokens(text := render(found)) <= max_tokens:
        return found, text
    kept: list[Piece] = []
    waiting = _by_worth(found, max_tokens)

    def tokens_with(count: int) -> int:
        return estimate_tokens(render(_keep(found, kept + waiting[:count])))

    if tokens_with(0) > max_tokens:
        return _keep(found, []), ""
    for _ in range(_MOST_PASSED_OVER):
        fitting = bisect_right(range(1, len(waiting) + 1), max_tokens, key=tokens_with)
        kept += waiting[:fitting]
        # The piece that did not fit is passed over, and with a rule, the rest of its skill.
        waiting = [piece for piece in waiting[fitting:] if piece != waiting[fitting]]
    return (selection := _keep(found, kept)), render(selection)


def _by_worth(found: Selection, max_tokens: int) -> list[Piece]:
    """What is known of the user, up to half of the budget; then the best skills, rule by rule; then the rest."""
    sizes: dict[Piece, int] = {("profile", 0): estimate_tokens(found.profile)} if found.profile else {}
    for at, memory in sorted(
        enumerate(found.memories), key=lambda each: each[1].memories[0].kind != MemoryKind.preference
    ):
        sizes["memory", at] = estimate_tokens(memory.content)
    early, late, room = list[Piece](), list[Piece](), max_tokens // 2
    for piece, size in sizes.items():
        (early if size <= room else late).append(piece)
        room -= size if size <= room else 0
    rules: list[Piece] = [
        ("rule", at) for at, skill in enumerate(found.skills) for _ in range(len(skill.rules) or 1)
    ]
    return [*early, *rules, *late, *(("listed", at) for at in range(len(found.listed)))]


def _keep(found: Selection, kept: list[Piece]) -> Selection:
    counts = Counter(kept)
    memories = [memory for at, memory in enumerate(found.memories) if counts["memory", at]]
    return replace(
        found,
        skills=[
            replace(skill, rules=skill.rules[:count], left_out=skill.left_out + len(skill.rules[count:]))
            for at, skill in enumerate(found.skills)
            if (count := counts["rule", at])
        ],
        listed=[skill for at, skill in enumerate(found.listed) if counts["listed", at]],
        memories=memories,
        profile=found.profile if counts["profile", 0] else None,
        skills_left_out=[skill for at, skill in enumerate(found.skills) if not counts["rule", at]],
        memories_left_out=len(found.memories) - len(memories),
        listed_left_out=[skill for at, skill in enumerate(found.listed) if not counts["listed", at]],
    )
