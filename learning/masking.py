"""Tells the values that must stay with their run from those that its task merely names too.

"Port must be 8443" is about the port, even if the task gave it. An order's number, a customer's name and
an amount of money are the run's alone.
"""

from dataclasses import replace

import regex

from afterwit.learning.names import Naming
from afterwit.learning.statement import OwnData, Statement, Token, read, spell

# "A-4411", "j_8k2m" and "QWERTZ", but not "eu-west-1" or "v2.14".
_SERIAL_ID = regex.compile(r"(?<![.\d])\d\d|\d{3}|\d\p{L}|^#|^\p{Lu}{6,}$")
_VERSIONED = regex.compile(r"(?=.*\d)[a-z\d.-]+")
_WITH_UNIT = regex.compile(
    r"[\d.,]+ ?(?:%|(?:ms|s|px|[kmg]b|[ckm]m|kg"
    r"|(?:second|minute|hour|day|week|month|word|character|line|page|space)s?)\b)",
    regex.IGNORECASE,
)
_MONEY = regex.compile(
    r"\p{Sc}|\b(?:eur|usd|gbp|euro|dollar|amount|total|price|cost|fee|balance|salary|refund|pay|charge)s?\b",
    regex.IGNORECASE,
)
_SETTING = regex.compile(r"\b(?:port|version|status|timeout|iso|rfc)\b", regex.IGNORECASE)
_BEFORE_A_THING = frozenset({"in", "on", "use", "using", "via"})


def read_rule(text: str, own_data: OwnData) -> Statement:
    """A demanded value that is plainly a setting is shown for as long as every run agrees on it."""
    statement = read(text, own_data)
    return tuple(
        replace(token, own=False, demanded=False)
        if token.own and token.demanded and _is_setting(statement, at, own_data)
        else token
        for at, token in enumerate(statement)
    )


def read_correction(text: str, own_data: OwnData) -> Statement:
    """A person chose these words, so only what is plainly the run's alone counts as its own."""
    statement = read(text, own_data)
    return tuple(
        replace(token, own=_is_particular(statement, at, own_data)) for at, token in enumerate(statement)
    )


def _is_setting(statement: Statement, at: int, own_data: OwnData) -> bool:
    token = statement[at]
    match token.kind:
        case "number":
            return _is_measure(statement, at, own_data)
        case "id":
            return bool(_VERSIONED.fullmatch(token.text)) and not _SERIAL_ID.search(token.text)
        case "name":
            return statement[at - 1].text.lower() in _BEFORE_A_THING and not _is_person(token, own_data)
        case _:
            return False


def _is_particular(statement: Statement, at: int, own_data: OwnData) -> bool:
    token = statement[at]
    if token.naming is Naming.person:
        return True
    if token.kind == "text":
        return any(each.own for each in read_correction(token.text[1:-1], own_data))
    if not (token.own and own_data.has(token)):
        return False
    match token.kind:
        case "number":
            return not _is_measure(statement, at, own_data)
        case "id":
            return bool(_SERIAL_ID.search(token.text))
        case "name":
            return _is_person(token, own_data)
        case _:
            return False


def _is_person(token: Token, own_data: OwnData) -> bool:
    return token.naming is Naming.person or " " in token.text or token.text in own_data.people


def _is_measure(statement: Statement, at: int, own_data: OwnData) -> bool:
    """Whether a number is neither money nor, as far as one can tell, a serial number."""
    number, nearby = statement[at].text, spell(statement[max(0, at - 6) : at + 2])
    if _WITH_UNIT.match(spell(statement[at : at + 2])):
        return True
    if _MONEY.search(nearby) or number in own_data.amounts:
        return False
    return not regex.search(r"\d{3}", number) or bool(_SETTING.search(nearby))
