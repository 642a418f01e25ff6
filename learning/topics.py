"""A topic is a kind of task. Lessons are filed under topics, and served to tasks that match them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count

import regex

from afterwit.learning.names import names_in
from afterwit.learning.statement import without_particulars
from afterwit.learning.verbs import COMMAND
from afterwit.learning.words import STOP_WORDS, stem, terms

MAX_EXAMPLES = 40
"""A topic is described by this many of its newest tasks."""
_MAX_TASK = 1000
# The similarity at which a run joins a topic.
_WITH_SAME_LESSONS = 0.2
_WITH_ONE_NEW_LESSON = 0.37
_WITH_OTHER_LESSONS = 0.75
_NEAR_ENOUGH = 0.3
_SMALL_TALK = frozenset(
    """
    able afternoon ago always asap assist assistance away back day evening few found get give go going good got
    hello help hey hi hope hoping know last let like look looking make morning much must need needs never new next
    now number one out over per please quick really right same see should sure take tell text thank thanks thing
    think today try trying two up want wants way well write
    """.split()  # noqa: SIM905
)
_DETERMINER = r"(?:an?|the|this|these|my|our|all)"
_PREPOSITION = r"(?:about|after|as|at|before|by|for|from|in|into|of|on|to|with)"
# A capitalized word may be a name, unless it opens a sentence the way a verb does: "Refund the ...".
_VERB = rf"(?<=^|[.!?] )(?=(?i:{COMMAND})\b|\w+ (?:{_DETERMINER}|up)\b)"
_PLAIN_WORD = regex.compile(rf"(?<![\w<-])(?:(?!\p{{Lu}})|{_VERB})\p{{L}}{{3,20}}(?![\w>-])")
_NOT_A_NOUN = rf"{_PREPOSITION}|{'|'.join(sorted(STOP_WORDS))}|must|says|only|instead|\w+ed"
_NOUN = rf"(?!(?:{_NOT_A_NOUN})\b)\p{{L}}[\w-]*"
_NOUN_PHRASE = regex.compile(
    rf"\b{_DETERMINER} (?P<noun>{_NOUN})(?: (?!\w+ing\b)(?P<noun>{_NOUN})){{0,2}}", regex.IGNORECASE
)
# A verb and the last word of its object. An object with no "the" may be a name, unless it is a single word.
_REQUEST = regex.compile(
    rf"(?:^|[.!?:,] |\b(?:please|you|to) )(?P<verb>{COMMAND}|(?<=^|please )\w+(?<!s|ed)(?= {_DETERMINER} ))(?: up)?"
    rf"(?: {_NOUN_PHRASE.pattern}|(?<!call|email|ask|tell|pay) (?P<noun>{_NOUN})\b(?! {_NOUN}))?\b",
    regex.IGNORECASE,
)


@dataclass(frozen=True)
class Example:
    """One task of a topic."""

    gist: str
    lessons: str
    """What its run showed, if anything."""
    user_id: str | None


def gist(task: str | None) -> str:
    return without_particulars((task or "")[:_MAX_TASK])


def fit(similarity: float, repeated: int, new: int) -> float | None:
    """How well a run fits a topic, if it does, given how many of its findings the topic has and has not seen.

    Repeated complaints count for more than wording. Several new ones mean another kind of task, however
    alike; a single new one says little, since many checkers stop at the first broken rule.
    """
    needed = _WITH_ONE_NEW_LESSON if new == 1 else _WITH_OTHER_LESSONS
    if repeated > new:
        needed = _WITH_SAME_LESSONS
    return similarity - needed if similarity > needed else None


def confirms(similarity: float) -> bool:
    """Whether a successful task is near enough to count as an example: any task can succeed beside a lesson."""
    return similarity >= _NEAR_ENOUGH


def search_terms(examples: Sequence[Example]) -> list[str]:
    """The topic's commonest terms, repeated by how typical they are."""
    counts = Counter(term for example in examples for term in set(terms(example.gist)))
    typical = [
        term for term, n in counts.most_common(60) for _ in range(max(1, round(3 * n / len(examples))))
    ]
    in_lessons = Counter(term for example in examples for term in terms(example.lessons))
    return typical + [term for term, _ in in_lessons.most_common(60)]


def keywords(examples: Sequence[Example], rules: Sequence[str]) -> list[str]:
    """The words that best describe a topic, among those that may be shown to every user.

    A word of only one task may be a name in lower case, so it counts only as the task's verb or object, or
    as a common noun.
    """
    in_rules = set(terms(" ".join(rules)))
    spelling: dict[str, str] = {}
    tasks: defaultdict[str, set[str]] = defaultdict(set)
    users: defaultdict[str, set[str | None]] = defaultdict(set)
    requested: set[str] = set()
    nouns: set[str] = set()
    for example in examples:
        requested.update(_request(example.gist))
        nouns.update(_common_nouns(example.gist))
        for root, word in _plain_words(example.gist).items():
            spelling.setdefault(root, word)
            tasks[root].add(example.gist)
            users[root].add(example.user_id)
    names = names_in("\n".join(example.gist for example in examples))
    telling = [
        root
        for root in spelling
        if spelling[root] not in names
        and (root in in_rules or None in users[root] or len(users[root]) > 1)
        and (len(tasks[root]) > 1 or len(users[root]) > 1 or root in requested or root in nouns)
    ]
    apt = requested | in_rules
    telling.sort(key=lambda root: (-len(tasks[root]), root not in requested, root not in apt))
    typical = [root for root in telling if len(tasks[root]) > 1 or root in apt]
    words = [spelling[root] for root in (typical if len(typical) > 1 else telling)]
    return words[:5] or list(_common_nouns(". ".join(rules)).values())[:3]


def skill_name(tool: str | None, words: Sequence[str], taken: Collection[str]) -> str:
    source = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", tool) if tool else " ".join(words[:3])
    ascii_only = unicodedata.normalize("NFKD", source).encode("ascii", "ignore").decode().lower()
    base = "-".join(re.findall(r"[a-z0-9]+", ascii_only))[:56].strip("-")
    base = base if len(base) > 1 else "lessons"
    return next(name for n in count(1) if (name := base if n == 1 else f"{base}-{n}") not in taken)


def skill_description(tool: str | None, words: Sequence[str]) -> str:
    about = f"tasks about: {', '.join(words)}" if words else "tasks of one kind"
    return f"Use before calling {tool}, in {about}." if tool else f"Use for {about}."


def _request(task: str) -> list[str]:
    """The stems of the task's leading verb and its object."""
    match = _REQUEST.search(task)
    return terms(f"{match['verb']} {match['noun'] or ''}") if match else []


def _common_nouns(text: str) -> dict[str, str]:
    """A name takes no "the"."""
    return _plain_words(" ".join(phrase[0] for phrase in _NOUN_PHRASE.finditer(text)))


def _plain_words(text: str) -> dict[str, str]:
    """Words by their stems, without names, ids or small talk."""
    words = (word.lower() for word in _PLAIN_WORD.findall(text))
    return {stem(word): word for word in words if word not in STOP_WORDS and word not in _SMALL_TALK}
