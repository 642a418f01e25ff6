"""Finds the names in a message and in its run, without relying on capitals.

A dictionary says which words could be names, and the words around them say which are.
"""

from collections import defaultdict
from enum import IntEnum
from itertools import groupby

import regex

from afterwit.learning.dictionary import Entry, look_up
from afterwit.learning.words import STOP_WORDS

_MAX_MENTIONS = 10
_MAX_PARTS = 4
_REACH = 60

_WORD = regex.compile(r"(?<![\w-])[\p{L}\p{M}]{1,30}(?:-[\p{L}\p{M}]{1,30}){0,2}(?![\w-])")
_PHRASE = regex.compile(rf"{_WORD.pattern}(?: {_WORD.pattern})*")
_ROLE = r"customer|client|patient|guest|passenger|employee|tenant|student|member|recipient|sender|owner|user"
_LEAD = (
    rf"{_ROLE}|mrs?|ms|miss|dr|prof|name|named|dear|hi|hello|hey|thanks|regards|cheers|sincerely|tell|told|ask|asked|call"
    r"|e-?mail|message|text|contact|cc|notify|remind|invite|greet|thank|meet|pay|refund|reimburse|charge"
)
_LEADS = regex.compile(_LEAD)
_PARTICLE = r"(?:d[aeiu]|d[ao]s|de[lnr]|van|von|la|le|al|el|bin|ibn)"
_PARTICLES = regex.compile(rf"(?<=\w ){_PARTICLE}(?= (?:{_PARTICLE} )?(?P<next>{_WORD.pattern}))")
# Whatever stands here is a name, even if it is an ordinary word too.
_INTRODUCED = regex.compile(
    rf"""\bmy\ name(?:\ is|['’]s)\ (?P<name>{_WORD.pattern})(?:\ (?P<name>{_WORD.pattern})(?=[,.;!\n]|\ and\b|$))?
    | \b(?:mrs?|dr)\.?\ (?P<name>{_WORD.pattern})
    | \b(?:first|last|full|given|family|sur|{_ROLE})[_\ ]?name\\?["']?\ ?[:=]\ ?\\?["']
        (?:(?P<name>{_WORD.pattern})\ ?){{1,4}}""",
    regex.VERBOSE,
)
_BEFORE_A_PERSON = regex.compile(
    rf"(?<=(?:\b|_)(?:{_LEAD}|i am|i['’]m|this is)[\s,.:=\"'\\]{{1,6}}|[\n.?!] ?[-–—]{{1,2}} ?)"
)
# "Customer data" and "the refund job" name nobody.
_IN_A_COMPOUND = regex.compile(rf"(?<=\b(?:{_ROLE}|(?:an?|the) \w+) )")
_AFTER_A_TITLE = regex.compile(r"(?<=\b(?:mrs?|ms|dr|prof)\.? )")
_AFTER_A_PERSON = regex.compile(
    r"['’]s\b| (?:wants|wanted|asks|asked|says|said|prefers|likes|wrote|called|complain(?:s|ed)"
    r"|(?:was|is)(?: not|n't| never)? (?:told|asked|asking|thanked|greeted|informed|notified))\b"
)
_BEFORE_A_NAME = regex.compile(r"(?<=\b(?:for|to|from|with|by) )")
_BEFORE_A_THING = regex.compile(r"(?<=\b(?:an?|the|any|each|every|no|as|be|in|into|on|via|use|using|valid) )")
_AS_A_VERB = regex.compile(r"(?<=\b(?:must|should|always|never|not|please) )|\w+ (?:an?|the|it|them)\b")


class Naming(IntEnum):
    """What a word names, by rising need for care."""

    nothing = 0
    stranger = 1
    """A person whom the run's data does not mention."""
    something = 2
    """A person, a place or a product: as much as a capital would show."""
    person = 3


class Names:
    """The names in one run's data."""

    def __init__(self, text: str, people: frozenset[str]) -> None:
        """`people` are those that their capitals have shown already."""
        self._text = text.lower()
        introduced = {name for match in _INTRODUCED.finditer(self._text) for name in match.captures("name")}
        self._introduced = introduced - STOP_WORDS
        self._capitalized = {name.lower() for name in people}
        self._mentions = _mentions(self._text)
        self._namings: dict[str, Naming] = {}

    def used_in(self, message: str) -> dict[int, Naming]:
        """The message's words that are names, by the offset at which each starts."""
        # A few capitals lower to two characters, which would move the offsets.
        text = "".join(character.lower()[0] for character in message)
        found: dict[int, Naming] = {}
        previous = None
        for word in _WORD.finditer(text):
            naming = self._naming_of_use(word)
            if previous and found.get(previous.start()) is Naming.person and self._is_surname(word, previous):
                naming = Naming.person
            if naming:
                found[word.start()] = naming
            previous = word
        return found

    def _naming_of_use(self, word: regex.Match[str]) -> Naming:
        text, at, entry = word.string, word.start(), look_up(word[0])
        here = _naming_at(text, at)
        if word[0] not in self._mentions:
            return (
                Naming.stranger
                if here is Naming.person and _is_plainly_a_person(text, at)
                else Naming.nothing
            )
        known = self._naming(word[0])
        if entry is Entry.either and not known:
            return Naming.nothing
        is_thing = _BEFORE_A_THING.match(text, at) and not (
            entry is Entry.unlisted and known is Naming.person
        )
        is_verb = entry in (Entry.ordinary, Entry.either) and _AS_A_VERB.match(text, at)
        return here if (is_thing or is_verb) and entry is not Entry.proper else max(known, here)

    def _is_surname(self, word: regex.Match[str], name: regex.Match[str]) -> bool:
        """Whether an ordinary word goes on with a name, as in "priya baker's"."""
        full_name = word.string[name.start() : word.end()]
        if full_name != f"{name[0]} {word[0]}" or word[0] in STOP_WORDS or word[0] not in self._mentions:
            return False
        ends = (at + len(word[0]) for at in self._mentions[word[0]])
        return any(
            self._text.endswith(full_name, 0, end)
            and (
                word[0] in self._capitalized
                or _AFTER_A_PERSON.match(self._text, end)
                or _AFTER_A_PERSON.match(word.string, word.end())
            )
            for end in ends
        )

    def _naming(self, word: str) -> Naming:
        if word in self._introduced or (word in self._capitalized and look_up(word) is not Entry.ordinary):
            return Naming.person
        if word not in self._namings:
            self._namings[word] = max(_naming_at(self._text, at) for at in self._mentions[word])
        return self._namings[word]


def names_in(text: str) -> set[str]:
    """The words that the text itself shows to be names, in lower case."""
    found = Names(text, frozenset()).used_in(text)
    return {word[0].lower() for word in _WORD.finditer(text) if word.start() in found}


def _mentions(text: str) -> dict[str, list[int]]:
    offsets: defaultdict[str, list[int]] = defaultdict(list)
    for match in _WORD.finditer(text):
        if len(offsets[match[0]]) < _MAX_MENTIONS:
            offsets[match[0]].append(match.start())
    return offsets


def _naming_at(text: str, at: int) -> Naming:
    """What the word that starts at this offset names there."""
    word = _WORD.match(text, at)
    if not (word and _could_be_name(word)):
        return Naming.nothing
    parts = _parts_around(text, at)
    if not 0 < len(parts) <= _MAX_PARTS:
        return Naming.nothing  # A longer series is most likely another language.
    start, end, entries = parts[0].start(), parts[-1].end(), [look_up(part[0]) for part in parts]
    is_full = len(parts) > 1
    if _BEFORE_A_THING.match(text, start):
        is_attribute = is_full and Entry.unlisted is not entries[0] and Entry.proper in entries
        return Naming.person if is_attribute else Naming.nothing
    may_be_a_word = entries == [Entry.either]
    if may_be_a_word and _IN_A_COMPOUND.match(text, start):
        return Naming.nothing
    if _BEFORE_A_PERSON.match(text, start) or _AFTER_A_PERSON.match(text, end):
        return Naming.person
    is_listed = Entry.proper in entries or entries[:2] == [Entry.either, Entry.unlisted]
    if is_listed or (_BEFORE_A_NAME.match(text, start) and not may_be_a_word):
        return Naming.person if is_full else Naming.something
    return Naming.nothing


def _is_plainly_a_person(text: str, at: int) -> bool:
    """With no word from the run to go by, it takes a title, or a full name of which the dictionary knows a part."""
    parts = _parts_around(text, at)
    is_listed = any(look_up(part[0]) is Entry.proper for part in parts)
    is_subject = bool(_AFTER_A_PERSON.match(text, parts[-1].end()))
    return bool(_AFTER_A_TITLE.match(text, parts[0].start())) or (
        len(parts) > 1 and (is_listed or is_subject)
    )


def _parts_around(text: str, at: int) -> list[regex.Match[str]]:
    """The series of words around this offset that could be one name; empty if there is none."""
    for phrase in _PHRASE.finditer(text, max(0, at - _REACH), at + 2 * _REACH):
        for could_be, words in groupby(_WORD.finditer(text, *phrase.span()), _could_be_name):
            parts = list(words)
            if could_be and parts[0].start() <= at < parts[-1].end():
                return parts
    return []


def _could_be_name(word: regex.Match[str]) -> bool:
    if particle := _PARTICLES.match(word.string, word.start()):
        return look_up(particle["next"]) is not Entry.ordinary
    return look_up(word[0]) is not Entry.ordinary and not _LEADS.fullmatch(word[0])
