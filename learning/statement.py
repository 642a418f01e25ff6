"""Reads a message as tokens, marking which values are the run's own and which the rule is about.

In "Order A-4411: refunds over 200 EUR need approval (got 260)", `A-4411` is the run's own,
`200` is demanded, and `(got 260)` is an aside that may differ from run to run.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import regex

from afterwit.learning.names import Names, Naming
from afterwit.learning.words import STOP_WORDS, stem

Kind = Literal["word", "mark", "id", "date", "number", "name", "text"]

_MAX_OWN_DATA = 200_000
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_CAPITALIZED = r"\p{Lu}[\p{Ll}\p{M}]+(?:-?\p{Lu}[\p{Ll}\p{M}]+)*"
_TOKEN = regex.compile(
    rf"""(?P<space>\s*)(?:
      (?P<text>"[^"\n]{{1,300}}"|“[^”\n]{{1,300}}”|`[^`\n]{{1,300}}`|(?<!\w)'[^'\n]{{1,300}}'(?!\w))
    | (?P<date>\d{{4}}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*Z?)?|\d\d?/\d\d?/\d{{2,4}}|\d\d?:\d\d(?::\d\d)?
        |{_MONTH}\ \d\d?(?:st|nd|rd|th)?\b)
    | (?P<number>[$€£]?\d{{1,4}}(?:[.,]\d+)*(?:%|[a-zA-Z]{{1,2}})?(?![\w-]*\d)(?!\w))
    | (?P<id>\[(?:EMAIL|CARD|SSN|PHONE|IBAN)\]|https?://\S*[\w/]|\#?\w+(?:[-./:@]\w+)*(?<=\d\S{{0,80}}|[_./@]\w{{1,80}})
        |\p{{Lu}}{{6,}}\b)
    | (?P<name>{_CAPITALIZED}(?:\ {_CAPITALIZED})*\b|(?!I\b)\p{{Lu}}+\b)
    | (?P<word>\w+(?:-\p{{Ll}}+)*(?:['’]t\b)?)
    | (?P<mark>\S))""",
    regex.VERBOSE,
)
_MID_SENTENCE_NAME = regex.compile(rf"(?<=[\w,;:] {{1,3}}|[(]|: ?[\"']){_CAPITALIZED}")
_ATOM = regex.compile(r"\w+(?:[-./:@,]\w+)*")
_DEMAND = regex.compile(
    r"\b(?:must|should|shall|never|always|only|needs?|requires?d?|expected|ha(?:s|ve) to|cannot|can't|may not"
    r"|do(?:es)?(?: not|n't)|did(?: not|n't)|missing|lacks?|without|forbidden|allowed|limit|max(?:imum)?"
    r"|min(?:imum)?|at (?:most|least)|exceeds?|use|include|add|keep|put|end with|start with)\b",
    regex.IGNORECASE,
)
_BEFORE_LIMIT = regex.compile(
    r"\b(?:over|under|above|below|within|than|most|least|up to|exceed(?:s|ed|ing)?|(?:limit|max|min|cap)\w*(?: is| of|:)?"
    r"|before|after)\s*$",
    regex.IGNORECASE,
)
_BEFORE_PLACE = regex.compile(r"\b(?:line|row|column|index|offset|position)$", regex.IGNORECASE)
_OBSERVATION = regex.compile(
    r"\W*(?:but|got|found|was|were|saw|seen|actual(?:ly)?|received|instead|yours?|currently|here|this|it)\b",
    regex.IGNORECASE,
)
_SERIAL = regex.compile(r"\d{4}|[-_#]\d{3}|\d[a-f]+\d")
_POSSESSIVE = regex.compile(r"['’]s\b")
_AFTER_SUBJECT = regex.compile(
    r"['’]s\b| (?:is|was|has|had|did|does|wants?|wanted|asks?|asked|needs?|says|said)\b"
)
_PERSON = regex.compile(
    rf"(?<=[\w,;:] |[(\"'])(?>{_CAPITALIZED})(?: {_CAPITALIZED})++"
    rf"|(?<![\w-])(?>{_CAPITALIZED} {_CAPITALIZED})(?={_AFTER_SUBJECT.pattern})"
    rf"|(?<=(?i:\b(?:mrs?|ms|dr)|customer|client|patient|name)\W{{1,4}}){_CAPITALIZED}"
)
_FIGURE = r"\d(?:[\d.,]{0,20}\d)?"
_AMOUNT = regex.compile(
    rf"(?<=\p{{Sc}} ?){_FIGURE}|(?<![\d.,]){_FIGURE}(?= ?(?:\p{{Sc}}|(?i:eur|usd|gbp|dollar)))"
)
_CLAUSE_BREAKS = frozenset(".;:,()[]|—–")


@dataclass(frozen=True)
class Token:
    text: str
    kind: Kind
    spaced: bool = False
    own: bool = False
    """It comes from the run's own data."""
    demanded: bool = False
    """It stands where the rule says what it wants."""
    aside: bool = False
    """Its clause reports what was found, not what is wanted."""
    naming: Naming = Naming.nothing
    """What it names, whatever its case."""

    @property
    def is_value(self) -> bool:
        return self.kind not in ("word", "mark")

    @property
    def is_filler(self) -> bool:
        return self.kind == "mark" or (self.kind == "word" and self.text.lower() in ("a", "an", "the"))

    @property
    def key(self) -> str:
        """What alignment compares: any value may stand in for any other."""
        return "\0" if self.is_value else stem(self.text.lower())


Statement = tuple[Token, ...]


class OwnData:
    """What a run was given: its task, its user's turns and its tools' results."""

    def __init__(self, texts: Iterable[str | None], arguments: Iterable[str] = ()) -> None:
        """The agent chose its tools' `arguments`, so they count only for the names in them."""
        self._text = _joined(texts)
        self._arguments = _joined(arguments)

    @cached_property
    def names(self) -> Names:
        return Names(f"{self._text}\n{self._arguments}", self.people)

    @cached_property
    def _atoms(self) -> frozenset[str]:
        whole = set(_ATOM.findall(self._text))
        return frozenset(whole.union(*(regex.split(r"[-/:,]", atom) for atom in whole)))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(n for n in _MID_SENTENCE_NAME.findall(self._text) if n.lower() not in self._atoms)

    @cached_property
    def people(self) -> frozenset[str]:
        """Each part of a full name, and each name that is introduced as a person's."""
        return frozenset(" ".join(_PERSON.findall(self._text)).split())

    @cached_property
    def amounts(self) -> frozenset[str]:
        return frozenset(_AMOUNT.findall(self._text))

    def has_name(self, text: str) -> bool:
        """Whether capitalized words are known to be a name, and not just the start of a sentence."""
        return text.partition(" ")[0] in self._names or (" " in text and text in self._text)

    def has(self, token: Token) -> bool:
        match token.kind:
            case "name":
                return not token.text.isupper() and not self._atoms.isdisjoint(token.text.split())
            case "text":
                return len(token.text) > 4 and token.text[1:-1] in self._text
            case "number":
                digits = regex.sub(r"[^\d.]|\.0+\b", "", token.text)
                return not self._atoms.isdisjoint(
                    (digits, f"{digits}.0", f"{digits}.00", token.text.lstrip("$€£"))
                )
            case "word":
                parts = set(token.text.split("-")) - STOP_WORDS
                return not parts.isdisjoint(self._atoms) and token.text.lower() not in STOP_WORDS
            case _:
                return token.kind != "mark" and token.text.lstrip("#") in self._text


def _joined(texts: Iterable[str | None]) -> str:
    return "\n".join(text[:_MAX_OWN_DATA] for text in texts if text)[: 5 * _MAX_OWN_DATA]


def states_a_rule(text: str) -> bool:
    return bool(_DEMAND.search(text))


def read(text: str, own_data: OwnData) -> Statement:
    tokens: list[Token] = []
    after_demand = False
    for clause in _clauses(_with_names(_tokenize(text, own_data), text, own_data)):
        wording = spell(token if token.kind != "text" else replace(token, text="…") for token in clause)
        observes = bool(tokens) and bool(_OBSERVATION.match(wording)) and not states_a_rule(wording)
        only_values = all(token.kind != "word" or token.text in ("and", "or") for token in clause)
        continues = after_demand and not observes and tokens[-1].text in (":," if only_values else ":")
        has_figure = any(token.kind in ("id", "date", "number") for token in clause)
        aside = observes or (
            has_figure and bool(tokens) and tokens[-1].text == "(" and not states_a_rule(wording)
        )
        for position, token in enumerate(clause):
            before = spell(clause[max(0, position - 24) : position])
            is_limit = token.kind in ("number", "date") and bool(_BEFORE_LIMIT.search(before))
            wanted = (is_limit or continues or states_a_rule(before)) and not _BEFORE_PLACE.search(before)
            own = token.naming > Naming.stranger or own_data.has(token)
            if (token.kind == "text" or token.text.isupper()) and token.text.strip("'\"`").isidentifier():
                wanted |= not own and token.kind != "id"  # "Field 'currency' is required" is about the field.
            is_full_name = token.kind == "name" and (" " in token.text or token.naming is Naming.stranger)
            is_serial = token.kind in ("id", "number") and bool(_SERIAL.search(token.text))
            # A customer or a ticket belongs to its run, even if the run never mentions it.
            own |= not wanted and (is_full_name or is_serial)
            wanted &= not is_full_name
            if is_limit and own and token.kind == "number":
                own = wanted = False  # Perhaps a coincidence: shown for as long as every run agrees.
            tokens.append(replace(token, own=own, demanded=wanted and not observes, aside=aside))
        after_demand = continues or states_a_rule(wording)
    return tuple(tokens)


def spell(tokens: Iterable[Token]) -> str:
    return "".join(f" {token.text}" if token.spaced else token.text for token in tokens).strip()


def without_particulars(text: str) -> str:
    """A text without the ids, amounts and names that tell one task of a kind from the next."""
    return spell(
        token
        for token in _tokenize(text, OwnData(()))
        if token.kind not in ("date", "number")
        and not (token.kind == "id" and regex.search(r"[\d\[]|^\p{Lu}+$", token.text))
        and not (token.kind == "name" and not token.text.isupper())
    )


def _tokenize(text: str, own_data: OwnData) -> Iterator[Token]:
    opens_sentence = True
    for match in _TOKEN.finditer(text.rstrip()):  # Trailing space would be searched again from each offset.
        kind: Kind = match.lastgroup  # type: ignore[assignment]
        value, spaced = match[kind], bool(match["space"])
        first, _, rest = value.partition(" ")
        # A capital at the start of a sentence shows no name, unless the run's data knows it as one.
        is_name = kind == "name" and (
            own_data.has_name(value) or (_AFTER_SUBJECT if rest else _POSSESSIVE).match(text, match.end())
        )
        if kind == "name" and opens_sentence and first.istitle() and not is_name:
            yield Token(first, "word", spaced)
            if rest:
                yield Token(rest, "name", spaced=True)
        else:
            yield Token(value, kind, spaced)
        opens_sentence = kind == "mark" and value in ".!?:-–—]|("


def _with_names(tokens: Iterable[Token], text: str, own_data: OwnData) -> list[Token]:
    """Makes one token of each name that its capitals did not show."""
    namings = own_data.names.used_in(text)
    named: list[Token] = []
    end = 0
    for token in tokens:
        start = text.index(token.text, end)
        end = start + len(token.text)
        naming = max(namings.get(at, Naming.nothing) for at in range(start, end))
        if not naming or (naming is not Naming.person and token.kind != "word"):
            named.append(token)
        elif token.kind not in ("word", "name") and not token.text.isalpha():
            named.append(replace(token, naming=naming))
        elif named and named[-1].kind == "name" and named[-1].naming:
            named[-1] = replace(
                named[-1], text=spell([named[-1], token]), naming=max(naming, named[-1].naming)
            )
        else:
            named.append(replace(token, kind="name", naming=naming))
    return named


def _clauses(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Runs of tokens, each ending with its punctuation; "but" opens a new one."""
    clause: list[Token] = []
    for token in tokens:
        if token.text == "but" and clause:
            yield clause
            clause = []
        clause.append(token)
        if token.text in _CLAUSE_BREAKS:
            yield clause
            clause = []
    if clause:
        yield clause
