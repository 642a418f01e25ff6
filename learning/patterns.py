"""Which findings say the same thing, and how their tokens line up."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from afterwit.learning.findings import Finding
from afterwit.learning.paraphrases import may_be_paraphrases
from afterwit.learning.statement import Statement, Token
from afterwit.learning.words import STOP_WORDS

# Alignment can take cubic time, so longer findings match by signature alone.
_MAX_ALIGNED = 80

Column = tuple[Token | None, ...]
"""What each statement has in one place."""


def same_pattern(a: Finding, b: Finding) -> bool:
    """Whether two findings differ only in what may vary from run to run."""
    if (a.origin, a.tool) != (b.origin, b.tool):
        return False
    if a.signature == b.signature:
        return True
    if a.proposal and b.proposal:
        # A rewording is not the rule that it rewords, and only the same rewording backs it.
        return a.proposal.replaces == b.proposal.replaces and may_be_paraphrases(a.statement, b.statement)
    first, second = _without_marks(a.statement), _without_marks(b.statement)
    if max(len(first), len(second)) > _MAX_ALIGNED:
        return False
    if not _firm_keys(first) <= set(_keys(second)) or not _firm_keys(second) <= set(_keys(first)):
        return False
    common = 0
    for tag, a_start, a_end, b_start, b_end in _align(first, second).get_opcodes():
        if tag == "equal":
            common += sum(map(_is_content, first[a_start:a_end]))
        elif not all(map(_may_vary, first[a_start:a_end] + second[b_start:b_end])):
            return False
    return common >= 2


def columns(findings: Sequence[Finding]) -> list[Column]:
    """Lines up one pattern's findings: a column for each token of the first, empty for punctuation."""
    base = _without_marks(findings[0].statement)
    aligned = zip(*(_aligned_to(base, _without_marks(each.statement)) for each in findings), strict=True)
    return [() if token.kind == "mark" else next(aligned) for token in findings[0].statement]


def _aligned_to(base: Statement, other: Statement) -> list[Token | None]:
    if _keys(base) == _keys(other):
        return list(other)
    aligned: list[Token | None] = [None] * len(base)
    for base_start, other_start, size in _align(base, other).get_matching_blocks():
        aligned[base_start : base_start + size] = other[other_start : other_start + size]
    return aligned


def _align(a: Statement, b: Statement) -> SequenceMatcher[str]:
    return SequenceMatcher(None, _keys(a), _keys(b), autojunk=False)


def _without_marks(statement: Statement) -> Statement:
    return tuple(token for token in statement if token.kind != "mark")


def _keys(statement: Statement) -> list[str]:
    return [token.key for token in statement]


def _firm_keys(statement: Statement) -> set[str]:
    return {token.key for token in statement if not _may_vary(token)}


def _may_vary(token: Token) -> bool:
    return token.is_filler or token.aside or (not token.demanded and (token.is_value or token.own))


def _is_content(token: Token) -> bool:
    return token.kind == "word" and token.text.lower() not in STOP_WORDS
