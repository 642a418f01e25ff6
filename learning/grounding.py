"""Checks a model's text against what it was given. Whatever fails here is dropped, never stored."""

import re
from collections.abc import Iterable

from afterwit.learning.words import terms

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_ISO_DATE = re.compile(r"\b\d{4}-\d\d(?:-\d\d)?\b")
_NEGATION = re.compile(r"\b(?:no|not|never|without|avoid|\w+n['’]t|cannot)\b", re.IGNORECASE)
# How a memory speaks of its user, whatever the user said.
_FRAMING = frozenset(terms("user customer prefers wants likes needs"))


def numbers(*texts: str) -> set[str]:
    """Any comma that does not mark thousands is a decimal mark."""
    found = (number for text in texts for number in _NUMBER.findall(text))
    return {_THOUSANDS.sub("", number).replace(",", ".") for number in found}


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def share_found(text: str, sources: Iterable[str]) -> float:
    """The share of the text's terms that the sources have."""
    wanted = set(terms(text)) - _FRAMING
    return len(wanted & set(terms("\n".join(sources)))) / len(wanted) if wanted else 0.0


def agrees_with(text: str, other: str) -> bool:
    """Whether the other has all of its numbers, and is negated just if it is."""
    return numbers(text) <= numbers(other) and is_negated(text) == is_negated(other)


def was_said(memory: str, said: list[str]) -> bool:
    """Whether a memory could come from these turns. A date may be new, since "yesterday" has to be resolved."""
    undated = _ISO_DATE.sub("", memory)
    return numbers(undated) <= numbers(*said) and share_found(undated, said) >= 0.5


def adds_nothing(text: str, sources: list[str]) -> bool:
    return numbers(text) <= numbers(*sources) and share_found(text, sources) >= 0.7


def loses_nothing(text: str, sources: list[str]) -> bool:
    return all(
        numbers(source) <= numbers(text)
        and share_found(source, [text]) >= 0.6
        and is_negated(source) <= is_negated(text)
        for source in sources
    )
