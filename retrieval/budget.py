"""Keeps `instructions` within a number of tokens. It cuts only between rules and memories, and counts what it cut."""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from itertools import accumulate, takewhile

from afterwit.retrieval.instructions import estimate_tokens, render
from afterwit.retrieval.shown import Selection

DEFAULT_TOKENS = 4000


def within_budget(found: Selection, max_tokens: int) -> tuple[Selection, str]:
    """What is left of the selection, and its text."""
    if estimate_tokens(text := render(found)) <= max_tokens:
        return found, text
    # Things are added in order of worth, so the longest prefix that fits can be found by halving.
    order = _order_of_worth(found, max_tokens)
    fitting = bisect_right(
        range(len(order) + 1),
        max_tokens,
        key=lambda count: estimate_tokens(render(_keep(found, order[:count]))),
    )
    if not fitting:
        return Selection([], [], [], found.topic_id, None, found.is_degraded), ""
    kept = _keep(found, order[: fitting - 1])
    return kept, render(kept)


def _order_of_worth(found: Selection, max_tokens: int) -> list[tuple[str, int]]:
    """The profile and the best memories, up to half of the budget; then the best skills, rule by rule; then the rest."""
    sizes = accumulate(
        (estimate_tokens(memory.content) for memory in found.memories),
        initial=estimate_tokens(found.profile or ""),
    )
    small = [at for at, memory in enumerate(found.memories) if estimate_tokens(memory.content) < max_tokens]
    first = len(list(takewhile(lambda size: size <= max_tokens / 2, sizes)))
    profile = [("profile", 0)] * bool(found.profile)
    memories = [("memory", at) for at in small]
    rules = [("rule", at) for at, skill in enumerate(found.skills) for _ in range(max(1, len(skill.rules)))]
    listed = [("listed", at) for at in range(len(found.listed))]
    early = [*profile, *memories[: first - 1]] if first else []
    return [*early, *rules, *(each for each in (*profile, *memories) if each not in early), *listed]


def _keep(found: Selection, kept: list[tuple[str, int]]) -> Selection:
    counts = Counter(kept)
    skills = [
        replace(skill, rules=skill.rules[:count], left_out=skill.left_out + len(skill.rules[count:]))
        for at, skill in enumerate(found.skills)
        if (count := counts["rule", at])
    ]
    memories = [memory for at, memory in enumerate(found.memories) if counts["memory", at]]
    return replace(
        found,
        skills=skills,
        listed=[skill for at, skill in enumerate(found.listed) if counts["listed", at]],
        memories=memories,
        profile=found.profile if counts["profile", 0] else None,
        skills_left_out=[skill for at, skill in enumerate(found.skills) if not counts["rule", at]],
        memories_left_out=len(found.memories) - len(memories),
    )
