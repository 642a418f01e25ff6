"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")

ROWS = 25
LIMIT = ROWS + 1
"""The row beyond the page shows that there is another."""
Offset = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    next: object
    """The cursor of the next page, if there is one."""


def paged(found: Sequence[T], cursor: Callable[[T], object]) -> Paged[T]:
    """Of up to `LIMIT` rows."""
    return Paged(found[:ROWS], cursor(found[ROWS - 1]) if len(found) > ROWS else None)


def sliced(everything: Sequence[T], offset: int) -> Paged[T]:
    return paged(everything[offset : offset + LIMIT], lambda _: offset + ROWS)
