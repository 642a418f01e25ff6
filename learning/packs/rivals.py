"""Tells a restatement from a rival. Close vectors cannot: "is enabled" and "is disabled" have them."""

import re

from afterwit.learning.grounding import agrees_with
from afterwit.learning.words import stem, terms

_REWORDED_MEANING = 0.9
_WORD = re.compile(r"\w+")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w*")
_ARTICLES = frozenset(("a", "an", "the"))
_QUALIFIERS = frozenset(
    """
    above after before below except first last least less max may min more most off only optional or over rarely
    seldom some sometimes under unless until
    """.split()  # noqa: SIM905
)
"""Small words that turn a sentence's meaning, and hardly move its vector."""


def are_rivals(kept: str, other: str) -> bool:
    """Whether two sentences about the same thing plainly disagree."""
    return (
        not agrees_with(other, kept)
        or _QUALIFIERS.intersection(_words(kept)) != _QUALIFIERS.intersection(_words(other))
        or not set(terms(" ".join(_NAME.findall(other)))) <= set(terms(kept))
        or _phrases_moved(kept, other) > 1
    )


def restates(kept: str, dropped: str, similarity: float) -> bool:
    """Whether nothing is lost if only the first of two close sentences is served."""
    if are_rivals(kept, dropped):
        return False
    added, lost = set(terms(kept)) - set(terms(dropped)), set(terms(dropped)) - set(terms(kept))
    # Other words in the same places may be synonyms or opposites. Only a sentence built anew is a paraphrase.
    is_reworded = _phrases_moved(kept, dropped) == 1 and len(added) > 1 and similarity >= _REWORDED_MEANING
    return not lost or (is_reworded and len(lost) <= len(added))


def _phrases_moved(first: str, second: str) -> int:
    """To put the words that both have in one order: 0, 1, or 2 for more, as "A reports to B" and its reverse take."""
    ours, theirs = (dict.fromkeys(map(stem, _words(text))) for text in (first, second))
    orders = [word for word in ours if word in theirs], [word for word in theirs if word in ours]
    differing = [at for at, (one, other) in enumerate(zip(*orders, strict=True)) if one != other]
    if not differing:
        return 0
    before, after = (order[differing[0] : differing[-1] + 1] for order in orders)
    cut = before.index(after[0])
    return 1 if before[cut:] + before[:cut] == after else 2


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in _ARTICLES]
