"""A query, read once for every index that it is put to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import numpy as np

from afterwit.learning.dates import Period, asks_when, periods_in
from afterwit.learning.words import terms
from afterwit.retrieval.embedder import Embedder, EmbedderUnavailableError
from afterwit.retrieval.task_kinds import kind_of
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

_MAX_TERMS = 100
_RAMBLING_CHARACTERS = 200
_CHARACTERS_EMBEDDED = 600
_SENTENCE = re.compile(r"[^.!?\n。？！]+[.!?。？！]*")


@dataclass(frozen=True)
class Query:
    """A long query has several views: the whole, and the sentences most likely to be the real question.

    A row is scored by the view that it matches best.
    """

    text: str
    view_terms: Sequence[Sequence[str]]
    vectors: Vector | None
    """A row for each view; None if the query is empty or the embedder did not answer."""
    embedder: Embedder
    periods: Sequence[Period] = ()
    asks_when: bool = False
    is_degraded: bool = False
    words_weight: float = 0.5
    kind_vector: Vector | None = None

    @classmethod
    def of(cls, text: str, embedder: Embedder, now: datetime | None = None) -> Self:
        views = [text, *_focuses(text)] if len(text) > _RAMBLING_CHARACTERS else [text]
        query = cls(
            text,
            [list(dict.fromkeys(terms(view[: 20 * _MAX_TERMS])))[:_MAX_TERMS] for view in views],
            None,
            embedder,
            periods_in(views[-1], now or datetime.now(UTC)),
            asks_when(views[-1]),
        )
        if not text.strip():
            return query
        try:
            return replace(query, vectors=embedder.embed([view[:_CHARACTERS_EMBEDDED] for view in views]))
        except EmbedderUnavailableError:
            return replace(query, is_degraded=True)

    @property
    def terms(self) -> Sequence[str]:
        return self.view_terms[0]

    @property
    def vector(self) -> Vector | None:
        return None if self.vectors is None else self.vectors[0]

    @property
    def searchable(self) -> Searchable:
        return Searchable(" ".join(self.terms), self.vector, self.embedder.model)

    def for_skills(self) -> Self:
        return replace(self, words_weight=0.3)

    def with_kind(self) -> Self:
        """Adds the vector by which topics are matched, which may take the embedder a second time."""
        if self.vector is None or self.kind_vector is not None:
            return self
        try:
            return replace(
                self, kind_vector=kind_of(self.text[:_CHARACTERS_EMBEDDED], self.vector, self.embedder)
            )
        except EmbedderUnavailableError:
            return replace(self, kind_vector=self.vector, is_degraded=True)

    def for_topics(self) -> Self:
        """Tasks of different kinds share words freely, so words only break ties."""
        kind_vector = self.with_kind().kind_vector
        if self.vectors is None or kind_vector is None:
            return self
        return replace(self, vectors=np.vstack((kind_vector, self.vectors[1:])), words_weight=0.05)


def query_vectors(texts: Sequence[str], embedder: Embedder) -> list[Vector]:
    """The `Query.vector` of each, for one call to the embedder."""
    return list(embedder.embed([text[:_CHARACTERS_EMBEDDED] for text in texts])) if texts else []


def _focuses(text: str) -> list[str]:
    """The last two questions or, failing that, the last two sentences."""
    sentences = [each.strip() for each in _SENTENCE.findall(text[-4000:]) if len(each.strip()) > 10]
    chosen = [each for each in sentences if each.endswith(("?", "？"))] or sentences
    return [each for each in chosen[-2:] if each != text.strip()]
