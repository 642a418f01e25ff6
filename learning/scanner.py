"""Finds corrections and approvals in a user's later turns. English only, and sparing by design:
a missed correction costs one lesson, while a false one is served to the agent again and again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from afterwit.learning.run import is_assistant, is_user
from afterwit.learning.words import terms
from afterwit.models import Message

_MAX_TURN = 4000
_MAX_SENTENCE = 400


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source.replace("'", "['’]").replace(" ", r"\s+"), re.IGNORECASE)


_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_OBJECTION = _pattern(
    r"(?:(?:no|nope|sorry|but|hmm|wait|actually)\W{1,3})*"
    r"(?:(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct|how we do it|what I \w+(?: for)?))"
    r"|you (?:got|did|have) (?:it|that|this) wrong|(?:wrong|incorrect)(?: \w+)?(?=\s*[.,!:;—–-]|$)|correction(?=:)"
    r"|I (?:already |just )?(?:said|told you)(?: to| that)?"
    r"|(?=you (?:should(?:n't| not)? have|forgot|were supposed to|used the wrong)))\b[\s.,!:;—–-]*"
)
_REFUSAL = _pattern(r"(?:no|nope|actually)\s*[.,!:;—–-]+\s*")
_FILLER = r"^(?:(?:and|also|but|oh|ok|okay|please|remember)\W{1,3})*"
_HEREAFTER = r"(?:from now on|going forward|in (?:the )?future|next time)\b"
_STANDING = _pattern(
    rf"{_FILLER}(?:{_HEREAFTER}(?!\W*I\b)|(?:(?:you|we) (?:should |must )?)?(?:always|never(?! mind))\b)"
)
_LATER = _pattern(_HEREAFTER)
_DIRECTIVE = _pattern(
    r"^(?:please )?(?:use|keep|send|put|add|make|write|ship|deploy|run|set|call|include|leave|stop|don't|do not"
    r"|give|show|reply|answer|format|sort|round|cc|file|route|book|bill)\b|\b(?:should|must|has to|have to|needs? to)\b"
)
_CONTRAST = _pattern(r"[,;—–-] (?:and )?(?:not|never) \w|\b(?:instead of|rather than)\b")
_ASKS = _pattern(r"\?|\b(?:please (?:confirm|provide|choose)|let me know)\b")
_CLOSING_QUESTION = _pattern(r"[^.!?\n]{0,80}\b(?:anything else|any(?: other)? questions)\b[^.!?\n]{0,80}\??")
_APPROVAL = _pattern(
    r"^(?:(?:yes|thanks|thank you|great)\W{1,3})*(?:perfect|spot on|well done|(?:good|great|nice) (?:job|work))\W"
    r"|\b(?:that|it|this) (?:worked|works now|fixed it)\b|\b(?<!not\s)exactly (?:right|what I (?:wanted|needed))\b"
)
_ABOUT_SPEAKER = re.compile(r"\b(?:I|[Mm]y|[Mm]e|[Mm]ine)\b")
_COURTESY = _pattern(r"(?:thanks|thank you|sorry|try again|do it again|please (?:fix|redo|try))\b")


@dataclass
class Reaction:
    """How the user took the agent's replies."""

    objected: bool = False
    approved: bool = False
    corrections: list[str] = field(default_factory=list)


def scan(dialogue: Sequence[Message]) -> Reaction:
    reaction = Reaction()
    for reply, turn in pairwise(dialogue):
        if not (is_assistant(reply) and is_user(turn)):
            continue
        sentences = _sentences(turn.content)
        answering = bool(_ASKS.search(_CLOSING_QUESTION.sub("", reply.content[-400:])))
        objected, corrections = _objection(sentences, answering=answering)
        corrections += [s for s in sentences if _is_standing(s) and not any(c[1:] in s for c in corrections)]
        reaction.objected |= objected
        reaction.approved = not answering and any(_APPROVAL.search(f"{s} ") for s in sentences)
        reaction.corrections += corrections
    return reaction


def instructions_in(comment: str) -> list[str]:
    """The sentences of a comment that say what to do, rather than only that something was wrong."""
    return [
        s for s in _sentences(comment) if _is_standing(s) or (_says_something(s) and _DIRECTIVE.search(s))
    ]


def is_about_speaker(text: str) -> bool:
    return bool(_ABOUT_SPEAKER.search(text))


def _sentences(text: str) -> list[str]:
    return [s.strip() for s in _SENTENCE_END.split(text[:_MAX_TURN]) if s.strip()]


def _objection(sentences: list[str], *, answering: bool) -> tuple[bool, list[str]]:
    """Whether the turn opens with an objection, and what it says to do."""
    if not sentences:
        return False, []
    outright = _OBJECTION.match(sentences[0])
    if not (opening := outright or _REFUSAL.match(sentences[0])):
        return False, []
    rest = [s for s in (sentences[0][opening.end() :], *sentences[1:3]) if _says_something(s)][:2]
    if not outright:
        # "No, keep the seats" answers a question; it corrects only a reply that asked none.
        rest = [
            s
            for s in rest[:1]
            if _CONTRAST.search(s) or _is_standing(s) or (not answering and _DIRECTIVE.search(s))
        ]
    return bool(outright or rest), [" ".join(s[0].upper() + s[1:] for s in rest)] if rest else []


def _is_standing(sentence: str) -> bool:
    directs_later = _DIRECTIVE.match(sentence) and _LATER.search(sentence)
    return _says_something(sentence) and bool(directs_later or _STANDING.match(sentence))


def _says_something(sentence: str) -> bool:
    return (
        len(sentence) <= _MAX_SENTENCE
        and not sentence.endswith("?")
        and not _COURTESY.match(sentence)
        and len(terms(sentence)) >= 2
    )
