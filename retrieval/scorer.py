"""The one scorer: how well each row matches a query, by words and by meaning."""

import math
from collections.abc import Iterator, Mapping, Sequence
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
_SKILL_WORDS_WEIGHT = 0.3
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

    def for_skills(self) -> "Query":
        return replace(self, words_weight=_SKILL_WORDS_WEIGHT)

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


@dataclass(frozen=True, slots=True)
class Match(Generic[Item]):
    item: Item
    score: float
    parts: Mapping[str, float]
    """They add up to the score."""

    def plus(self, parts: Mapping[str, float]) -> "Match[Item]":
        if not parts:
            return self
        added = {name: self.parts.get(name, 0.0) + amount for name, amount in parts.items()}
        return Match(self.item, self.score + sum(parts.values()), {**self.parts, **added})


class Scores(Generic[Item]):
    """`meaning` is cosine similarity. `words` is BM25, as a share of what holding each query term once would get."""

    def __init__(self, query: Query, shelves: Sequence[Shelf[Item]]) -> None:
        self._shelves = [shelf for shelf in shelves if len(shelf)]
        words = query.words_weight * _words(query, self._shelves)
        meaning = np.zeros_like(words)
        if query.vector is not None and self._shelves:
            meaning = np.concatenate([shelf.similarities(query.vector) for shelf in self._shelves])
        self._parts = {"meaning": meaning, "words": words}
        self.total = meaning + words

    def add(self, part: str, item_ids: Sequence[str], amounts: Vector) -> None:
        added, start = np.zeros_like(self.total), 0
        for shelf in self._shelves:
            slots = np.array([shelf.slots.get(item_id, -1) for item_id in item_ids], np.int64)
            added[start + slots[slots >= 0]] = amounts[slots >= 0]
            start += len(shelf)
        self._parts[part] = added
        self.total += added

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
        parts = {name: values.item(position) for name, values in self._parts.items()}
        return Match(shelf.items[slot], self.total.item(position), parts)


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
