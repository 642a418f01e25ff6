"""Tells from an English dictionary whether a word could be a name, however it was typed."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cache, lru_cache

from afterwit.learning.words import STOP_WORDS

_VOWELLESS = frozenset("bcdfghjklmnpqrstvwxz")


class Entry(Enum):
    ordinary = auto()
    """Such as "refund" or "pdf"."""
    either = auto()
    """Listed with a capital and without, such as "mark"."""
    proper = auto()
    """Listed only with a capital, such as "sarah"."""
    unlisted = auto()
    """Most of the world's names, but also jargon and the words of other languages."""


@lru_cache(maxsize=10_000)
def look_up(word: str) -> Entry:
    """What the dictionary makes of a lower-case word."""
    if word in STOP_WORDS or len(word) < 2 or _VOWELLESS.issuperset(word):
        return Entry.ordinary
    if "-" in word:
        is_ordinary = any(look_up(part) is Entry.ordinary for part in word.split("-"))
        return Entry.ordinary if is_ordinary else Entry.unlisted
    lemma = _lemmas().get(word)
    if word.title() in _lemmas():
        return Entry.either if lemma and lemma.islower() else Entry.proper
    return Entry.ordinary if lemma or word.upper() in _lemmas() else Entry.unlisted


@cache
def _lemmas() -> Mapping[str, str]:
    # Imported on first use, to keep it out of start-up.
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    return LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary("en")
