"""An in-process index of one scope's rows of one kind, by words and by meaning."""

from array import array
from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector


class HasId(Protocol):
    @property
    def id(self) -> str: ...


Item = TypeVar("Item", bound=HasId)


class Shelf(Generic[Item]):
    """Rows keep their slot for life, so a write costs only its own terms."""

    def __init__(self, embedding_model: str) -> None:
        self.items: list[Item] = []
        self.slots: dict[str, int] = {}
        self.total_length = 0
        self._embedding_model = embedding_model
        self._terms: list[str] = []
        self._lengths = array("f")
        # A slot stands in a term's list once for each time that the term occurs.
        self._postings: dict[str, array[int]] = {}
        self._vectors: Vector = np.zeros((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self.items)

    def put(self, rows: Iterable[tuple[Item, Searchable]]) -> list[Item]:
        changed = []
        for item, searchable in rows:
            changed.append(item)
            slot = self.slots.setdefault(item.id, len(self.items))
            if slot == len(self.items):
                self.items.append(item)
                self._terms.append("")
                self._lengths.append(0)
            self.items[slot] = item
            self._set_terms(slot, searchable.terms)
            if searchable.embedding is not None and searchable.embedding_model == self._embedding_model:
                self._set_vector(slot, searchable.embedding)
        return changed

    def lengths(self) -> NDArray[np.float32]:
        return np.array(self._lengths, np.float32)

    def occurrences(self, term: str) -> NDArray[np.int32]:
        return np.array(self._postings.get(term, ()), np.int32)

    def similarities(self, vector: Vector) -> Vector:
        """Zero for a row that has no comparable vector."""
        scores = np.zeros(len(self), np.float32)
        embedded = self._vectors[: len(self)]
        if embedded.size:
            scores[: len(embedded)] = embedded @ vector
        return scores

    def terms(self, slot: int) -> str:
        return self._terms[slot]

    def vector(self, slot: int) -> Vector | None:
        return self._vectors[slot] if slot < len(self._vectors) and self._vectors[slot].any() else None

    def _set_terms(self, slot: int, terms: str) -> None:
        if terms == self._terms[slot]:
            return
        for term in set(self._terms[slot].split()):
            self._postings[term] = array("i", (other for other in self._postings[term] if other != slot))
        split = terms.split()
        for term in split:
            if (slots := self._postings.get(term)) is None:
                slots = self._postings[term] = array("i")
            slots.append(slot)
        self.total_length += len(split) - int(self._lengths[slot])
        self._terms[slot], self._lengths[slot] = terms, len(split)

    def _set_vector(self, slot: int, vector: Vector) -> None:
        if slot >= len(self._vectors):
            grown = np.zeros((slot + 1 + slot // 2, len(vector)), np.float32)
            if self._vectors.size:
                grown[: len(self._vectors)] = self._vectors
            self._vectors = grown
        self._vectors[slot] = vector
