"""A model words one lesson differently each time, so its findings are compared by their terms, not token by token."""

from collections.abc import Sequence
from dataclasses import replace

from afterwit.learning.grounding import is_negated
from afterwit.learning.statement import Statement, spell
from afterwit.learning.words import terms

_MIN_OVERLAP = 0.4


def may_be_paraphrases(a: Statement, b: Statement) -> bool:
    """A first test only: their meanings must be close as well."""
    first, second = set(terms(spell(a))), set(terms(spell(b)))
    return (
        _demands(a) == _demands(b)
        and is_negated(spell(a)) == is_negated(spell(b))
        and len(first & second) >= _MIN_OVERLAP * len(first | second)
    )


def owning_words(statement: Statement, read: set[str]) -> Statement:
    """Marks as the user's own each word that the model may have taken from the terms that it read."""
    return tuple(
        replace(token, own=True) if token.kind == "word" and not read.isdisjoint(terms(token.text)) else token
        for token in statement
    )


def is_backed(statement: Statement, others: Sequence[Statement]) -> bool:
    """Whether other users' lessons also have each of its values, and every word that it took from its run."""
    known = {term for other in others for term in terms(spell(other))}
    telling = (token for token in statement if token.own or token.is_value)
    return bool(others) and all(known.issuperset(terms(token.text)) for token in telling)


def _demands(statement: Statement) -> set[str]:
    return {token.text.lower() for token in statement if token.is_value and not token.own}
