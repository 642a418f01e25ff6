"""Finds corrections and approvals in a user's later turns. English only, and sparing by design:
a missed correction costs one lesson, while a false one is served to the agent again and again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from afterwit.learning.run import is_assistant, is_user
from afterwit.learning.verbs import COMMAND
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
    r"|I (?:already |just )?(?:said|told you)(?! (?:that )?I(?:'d|'ll| would| will))(?: to| that)?"
    r"|(?=you (?:should(?:n't| not)? have|forgot|were supposed to|used the wrong)))\b[\s.,!:;—–-]*"
)
_REFUSAL = _pattern(r"(?:no|nope|actually)\s*[.,!:;—–-]+\s*")
_FILLER = r"^(?:(?:and|also|but|oh|ok|okay|please|remember)\W{1,3})*"
_HEREAFTER = r"(?:from now on|going forward|in (?:the )?future|next time)\b"
# "Always a pleasure" and "Never heard of it" go on with something other than a verb's plain form.
_NO_COMMAND = (
    r"(?:an?|the|so|such|too|very|in|on|at|again|before|mind|good|great|nice|happy|glad|lovely|fun|here|there"
    r"|been|had|was|did|got|heard|seen|saw|knew|thought|felt|met|said|\w+ful|(?!embed)\w+[^e\W]ed|\w{3,}ing)\b"
)
_STANDING = _pattern(
    rf"{_FILLER}(?:(?:from now on|going forward|in (?:the )?future)\b(?!\W*I\b(?! want| prefer|'d like))"
    rf"|next time(?:[^,]*,)? (?:please )?(?:{COMMAND}|don't|do not|always|never|you (?:should|must))\b"
    rf"|(?:(?:you|we) (?:should|must) )?(?:always|never) (?!{_NO_COMMAND})\w|we (?:always|never) {COMMAND}\b)"
)
_LATER = _pattern(_HEREAFTER)
_DIRECTIVE = _pattern(
    rf"^(?:please )?(?:{COMMAND}|don't|do not)\b|(?<!\bI\s)\b(?:should|must|has to|have to|needs? to)\b"
)
_PROHIBITION = _pattern(rf"{_FILLER}(?:(?:don't|do not) (?:ever )?{COMMAND}|stop \w+ing)\b")
_RESTATEMENT = _pattern(r"I (?:wanted|meant|asked (?:for|you))\b(?! to\b)")
_CONTRAST = _pattern(r"[,;—–-] (?:and )?(?:not|never) \w|\b(?:instead of|rather than)\b")
_ASKS = _pattern(r"\?|\b(?:please (?:confirm|provide|choose)|let me know)\b")
_CLOSING_QUESTION = _pattern(r"[^.!?\n]{0,80}\b(?:anything else|any(?: other)? questions)\b[^.!?\n]{0,80}\??")
_APPROVAL = _pattern(
    r"^(?:(?:yes|thanks|thank you|great)\W{1,3})*(?:perfect|spot on|well done|(?:good|great|nice) (?:job|work))\W"
    r"|\b(?:that|it|this) (?:worked|works now|fixed it)\b|\b(?<!not\s)exactly (?:right|what I (?:wanted|needed))\b"
)
_ABOUT_SPEAKER = _pattern(r"\b(?:I(?!\.e\b)|my|me|mine|myself)\b")
_COURTESY = _pattern(
    r"(?:thanks|thank you|sorry|try again|do it again|please (?:fix|redo|try)"
    r"|(?:that|this|it) should (?:be (?:all|everything|it|enough|fine|good|ok|okay)(?=\W*$| for| then|,)|do|work|cover))\b"
)
# Words that any task and any instruction may share.
_GENERAL_TERMS = frozenset(terms("always answer give make never please reply respond time use write"))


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


def is_preference(correction: str, task: str | None) -> bool:
    """Whether it is a standing instruction that says nothing of the task at hand."""
    about_task = set(terms((task or "")[:_MAX_TURN])) - _GENERAL_TERMS
    return any(map(_is_standing, _sentences(correction))) and about_task.isdisjoint(terms(correction))


def _sentences(text: str) -> list[str]:
    return [s.strip() for s in _SENTENCE_END.split(text[:_MAX_TURN]) if s.strip()]


def _objection(sentences: list[str], *, answering: bool) -> tuple[bool, list[str]]:
    """Whether the turn opens with an objection, and what it says to do."""
    if not sentences:
        return False, []
    if outright := _OBJECTION.match(sentences[0]):
        said = _said_after(outright.end(), sentences)[:2]
    elif refusal := _REFUSAL.match(sentences[0]):
        # "No, keep the seats" answers a question; it corrects only a reply that asked none.
        said = [
            s
            for s in _said_after(refusal.end(), sentences)[:1]
            if _CONTRAST.search(s)
            or _is_standing(s)
            or (not answering and (_DIRECTIVE.search(s) or _RESTATEMENT.match(s)))
        ]
    else:
        said = [s for s in sentences[:1] if not answering and _says_something(s) and _overrules(s)]
    return bool(outright or said), [" ".join(s[0].upper() + s[1:] for s in said)] if said else []


def _said_after(opening: int, sentences: list[str]) -> list[str]:
    return [s for s in (sentences[0][opening:], *sentences[1:3]) if _says_something(s)]


def _overrules(sentence: str) -> bool:
    """Whether an instruction rules out what the agent did, with no "No" before it."""
    return bool(_PROHIBITION.match(sentence) or (_DIRECTIVE.match(sentence) and _CONTRAST.search(sentence)))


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
