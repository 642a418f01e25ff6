"""A model words one lesson differently each time, so its findings are compared by their terms, not token by token."""

from collections.abc import Sequence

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


def is_backed(statement: Statement, others: Sequence[Statement]) -> bool:
    """Whether other users' lessons also have every word that this one took from its own run."""
    known = {term for other in others for term in terms(spell(other))}
    return bool(others) and all(known.issuperset(terms(token.text)) for token in statement if token.own)


def _demands(statement: Statement) -> set[str]:
    return {token.text.lower() for token in statement if token.is_value and not token.own}
