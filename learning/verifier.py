"""Splits a failed verification's details into the rules that it states."""

import re

from afterwit.learning.report import OBLIGATION, complaints
from afterwit.learning.statement import states_a_rule
from afterwit.learning.words import terms

_MAX_RULES = 50
_MAX_LINE = 1000

# "Order 4411: " or "[ticket T-88] " says where the rule was broken, which is no part of the rule.
_REFERENCE = re.compile(r"^(?:\[(?:\w+ ){0,2}\S*\d\S*\]:?|(?:(?:\w+ ){1,2}\S*\d|\S*\d\d)\S*:) +")
_TALLY = re.compile(
    r"\b\d+ (?:\w+ )?\w+s?\W*(?:failed|missed|broken)\b|\b\d+ (?:violation|error|issue|problem)s?\b"
)
_VERDICT_TERMS = frozenset(
    terms(
        "actual answer assertion bad check correct error expected fail failed failure false found got incorrect"
        " invalid issue match mismatch output pass passed problem rejected response result right rule run score"
        " task test total true unsuccessful verification violation wrong"
    )
)


def stated_rules(details: str) -> list[str]:
    """Each complaint that says what was wrong, and not only that something was."""
    rules: dict[str, None] = {}
    for complaint in complaints(details):
        if len(complaint) <= _MAX_LINE and (OBLIGATION.search(complaint) or not _TALLY.search(complaint)):
            rules |= dict.fromkeys(filter(_is_specific, _split(_REFERENCE.sub("", complaint))))
        if len(rules) >= _MAX_RULES:
            break
    return list(rules)


def _split(line: str) -> list[str]:
    parts = line.split("; ")
    return parts if all(map(OBLIGATION.search, parts)) else [line]


def _is_specific(line: str) -> bool:
    content = {term for term in terms(line) if term not in _VERDICT_TERMS and not any(map(str.isdigit, term))}
    return len(content) >= (1 if states_a_rule(line) else 2)
