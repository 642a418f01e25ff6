"""The one scorer: how well each row matches a query, by words and by meaning."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from afterwit.learning.words import terms
from afterwit.retrieval.embedder import Embedder
from afterwit.retrieval.shelf import Item, Shelf
from afterwit.retrieval.task_kinds import kind_of
from afterwit.store.types import Vector

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.5
_WORDS_WEIGHT = 0.5
_TOPIC_WORDS_WEIGHT = 0.05
_MAX_TERMS = 200


@dataclass(frozen=True)
class Query:
    text: str
    terms: Sequence[str]
    vector: Vector | None
    embedder: Embedder
    words_weight: float = _WORDS_WEIGHT

    @classmethod
    def of(cls, text: str, embedder: Embedder) -> "Query":
        vector = embedder.embed([text])[0] if text.strip() else None
        return cls(text, list(dict.fromkeys(terms(text)))[:_MAX_TERMS], vector, embedder)

    def for_topics(self) -> "Query":
        if self.vector is None:
            return self
        # Tasks of different kinds share words freely, so words only break ties where meaning can be read.
        is_readable = 2 * sum(term.isascii() for term in self.terms) >= len(self.terms)
        return replace(
            self,
            vector=kind_of(self.text, self.vector, self.embedder),
            words_weight=_TOPIC_WORDS_WEIGHT if is_readable else self.words_weight,
        )


@dataclass(frozen=True)
class Match(Generic[Item]):
    item: Item
    score: float
    meaning: float
    """Cosine similarity."""
    words: float
    """BM25, as a share of what a row holding each of the query's terms once would get."""


class Scores(Generic[Item]):
    def __init__(self, query: Query, shelves: Sequence[Shelf[Item]]) -> None:
        self._shelves = [shelf for shelf in shelves if len(shelf)]
        self.words = _words(query, self._shelves)
        self.meaning = np.zeros_like(self.words)
        if query.vector is not None and self._shelves:
            self.meaning = np.concatenate([shelf.similarities(query.vector) for shelf in self._shelves])
        self.total = self.meaning + query.words_weight * self.words

    def best_first(self) -> Iterator[Match[Item]]:
        """Sorts only as far as the caller reads. Ties go to the older row, so the order is stable."""
        given, wanted = 0, 32
        while given < len(self.total):
            cut = max(0, len(self.total) - wanted)
            leaders = np.flatnonzero(self.total >= np.partition(self.total, cut)[cut])
            for position in leaders[np.argsort(-self.total[leaders], kind="stable")][given:]:
                yield self._match(int(position))
            given, wanted = len(leaders), 8 * len(leaders)

    def of(self, item_id: str) -> Match[Item] | None:
        start = 0
        for shelf in self._shelves:
            if item_id in shelf.slots:
                return self._match(start + shelf.slots[item_id])
            start += len(shelf)
        return None

    def _match(self, position: int) -> Match[Item]:
        slot = position
        for shelf in self._shelves:
            if slot < len(shelf):
                break
            slot -= len(shelf)
        parts = (self.total, self.meaning, self.words)
        return Match(shelf.items[slot], *(float(part[position]) for part in parts))


def _words(query: Query, shelves: Sequence[Shelf[Item]]) -> Vector:
    rows = sum(map(len, shelves))
    scores = np.zeros(rows, np.float32)
    if not rows or not query.terms:
        return scores
    lengths = np.concatenate([shelf.lengths() for shelf in shelves])
    mean_length = max(1.0, sum(shelf.total_length for shelf in shelves) / rows)
    starts = np.cumsum([0, *map(len, shelves[:-1])])
    attainable = 0.0
    for term in query.terms:
        found = np.concatenate(
            [shelf.occurrences(term) + start for shelf, start in zip(shelves, starts, strict=True)]
        )
        positions, counts = np.unique(found, return_counts=True)
        # A term that no row has is as rare as the rarest, not rarer: it would drown the rest on a small shelf.
        rarity = math.log(1 + (rows - max(1, len(positions)) + 0.5) / (max(1, len(positions)) + 0.5))
        attainable += rarity
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[positions] / mean_length)
        scores[positions] += rarity * counts * (_SATURATION + 1) / (counts + damping)
    return scores / np.float32(attainable)
