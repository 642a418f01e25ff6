"""Turns text in any script into the terms that word search compares."""

import unicodedata
from functools import lru_cache

import regex
import Stemmer

STOP_WORDS = frozenset(
    """
    a about again all also am an and any are as at be because been being both but by can could d did didn
    do does doesn doing don each for from had has have having he her here hers him his how i if in into is
    isn it its just ll m me might my no nor not of on once or other our ours re s she should so some such
    t than that the their theirs them then there these they this those to too us ve very was wasn we were
    what when where which while who whom whose why will with would you your yours
    """.split()  # noqa: SIM905
)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+(?:(?<=[a-z])(?:\+\+|#)(?![a-z]))?)",
    regex.V1,
)
_IDEOGRAPH = regex.compile(r"\p{Han}")
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_STROKES = str.maketrans("łøđħ", "lodh")
_STEMMERS = [
    (regex.compile(rf"\p{{{script}}}"), Stemmer.Stemmer(language, 0))
    for script, language in {
        "Latin": "english",
        "Cyrillic": "russian",
        "Arabic": "arabic",
        "Greek": "greek",
        "Devanagari": "hindi",
    }.items()
]


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize(
        "NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    ).translate(_STROKES)


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The stem of a lower-case word, by the main language of its script."""
    for script, stemmer in _STEMMERS:
        if script.match(word):
            return str(stemmer.stemWord(word))
    return word


def terms(text: str) -> list[str]:
    """Stems of the content words, in order. Scripts without spaces give overlapping pairs of characters.

    An ideograph can be a word by itself, so each is a term too.
    """
    found: list[str] = []
    for unspaced, word in _TOKEN.findall(_fold(text)):
        if unspaced:
            found.extend(unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))
            found.extend(_IDEOGRAPH.findall(unspaced) if len(unspaced) > 1 else ())
        elif word not in STOP_WORDS:
            found.append(stem(word[:64]))
    return found


def normalized(text: str) -> str:
    """The form under which two texts are the same apart from case and spacing."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
