"""The one scorer: ranks the rows of several shelves against a query."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic

import numpy as np

from afterwit.retrieval.query import Query
from afterwit.retrieval.shelf import Item, Shelf
from afterwit.retrieval.signals import Vocabulary, signals
from afterwit.retrieval.timeline import Slots
from afterwit.store.types import Vector


@dataclass(slots=True)
class Match(Generic[Item]):
    item: Item
    score: float
    relevance: float
    """By its own meaning and words alone."""
    parts: Mapping[str, float]
    """They add up to the score."""

    def plus(self, parts: Mapping[str, float]) -> "Match[Item]":
        if not parts:
            return self
        added = {name: self.parts.get(name, 0.0) + amount for name, amount in parts.items()}
        return Match(self.item, self.score + sum(parts.values()), self.relevance, {**self.parts, **added})


class Scores(Generic[Item]):
    def __init__(self, query: Query, shelves: Sequence[Shelf[Item]]) -> None:
        self._shelves = [shelf for shelf in shelves if len(shelf)]
        self.rows = sum(map(len, self._shelves))
        vocabulary = _vocabulary(query, self._shelves) if self._shelves else None
        sheets = [signals(query, vocabulary, shelf) for shelf in self._shelves if vocabulary]
        self._slots = [sheet.slots for sheet in sheets]
        self._starts = list(accumulate(map(len, self._slots), initial=0))
        self._parts = (
            {name: _joined([sheet.parts[name] for sheet in sheets]) for name in sheets[0].parts}
            if sheets
            else {}
        )
        self.relevance = _joined([sheet.relevance for sheet in sheets])
        self.total: Vector = sum(self._parts.values(), np.zeros_like(self.relevance))

    def best_relevance(self) -> float:
        return float(self.relevance.max(initial=0.0))

    def add(self, part: str, item_ids: Sequence[str], amounts: Vector) -> None:
        added = []
        for shelf, scored in zip(self._shelves, self._slots, strict=True):
            by_slot = np.zeros(len(shelf) + 1, np.float32)
            by_slot[[shelf.slots.get(item_id, -1) for item_id in item_ids]] = amounts
            added.append(by_slot[scored])
        self._parts[part] = _joined(added)
        self.total += self._parts[part]

    def best_first(self, least_relevance: float = -math.inf) -> Iterator[Match[Item]]:
        """Sorts only as far as the caller reads. The order of ties is stable."""
        return self._descending(self.total, np.flatnonzero(self.relevance >= least_relevance))

    def most_relevant(self) -> Iterator[Match[Item]]:
        """By the rows' own meaning and words, without context."""
        return self._descending(self.relevance, np.arange(len(self.relevance)))

    def _descending(self, values: Vector, eligible: Slots) -> Iterator[Match[Item]]:
        totals, given, wanted = values[eligible], 0, 32
        while given < len(totals):
            cut = max(0, len(totals) - wanted)
            leaders = np.flatnonzero(totals >= np.partition(totals, cut)[cut])
            for position in eligible[leaders[np.argsort(-totals[leaders], kind="stable")][given:]].tolist():
                yield self._match(position)
            given, wanted = len(leaders), 8 * len(leaders)

    def of(self, item_id: str) -> Match[Item] | None:
        for shelf, scored, start in zip(self._shelves, self._slots, self._starts, strict=False):
            if (slot := shelf.slots.get(item_id)) is not None:
                at = int((scored == slot).argmax())
                # On a large shelf, a row that was no candidate has nothing in common with the query.
                return (
                    self._match(start + at) if scored[at] == slot else Match(shelf.items[slot], 0.0, 0.0, {})
                )
        return None

    def _match(self, position: int) -> Match[Item]:
        sheet = 0
        while position >= self._starts[sheet + 1]:
            sheet += 1
        item = self._shelves[sheet].items[self._slots[sheet].item(position - self._starts[sheet])]
        parts = {name: values.item(position) for name, values in self._parts.items()}
        return Match(item, self.total.item(position), self.relevance.item(position), parts)


def _vocabulary(query: Query, shelves: Sequence[Shelf[Item]]) -> Vocabulary:
    rows = sum(map(len, shelves))
    frequencies = {
        term: sum(shelf.frequency(term) for shelf in shelves) for view in query.view_terms for term in view
    }
    # A term that no row has is as rare as the rarest, not rarer: it would drown the rest on a small shelf.
    rarity = {term: math.log((rows + 1) / (max(1, count) + 0.5)) for term, count in frequencies.items()}
    present = [term for term, count in frequencies.items() if count]
    weights = []
    for view in map(set, query.view_terms):
        attainable = sum(rarity[term] for term in sorted(view))
        weights.append([rarity[term] / attainable if term in view else 0.0 for term in present])
    mean_length = max(1.0, sum(shelf.total_length for shelf in shelves) / rows)
    return Vocabulary(present, np.array(weights, np.float32), mean_length)


def _joined(arrays: list[Vector]) -> Vector:
    return arrays[0] if len(arrays) == 1 else np.concatenate([np.zeros(0, np.float32), *arrays])
