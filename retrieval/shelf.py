"""An in-process index of one scope's rows of one kind, by words and by meaning."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from afterwit.retrieval.timeline import Slots, Timeline
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

_COUNT_BITS = 3
_MAX_COUNT = (1 << _COUNT_BITS) - 1
_SAMPLED_EVERY = 16
_NO_POSTINGS = array("i")


class HasId(Protocol):
    @property
    def id(self) -> str: ...


Item = TypeVar("Item", bound=HasId)


class Shelf(Generic[Item]):
    """Rows keep their slot for life, so a write costs only its own terms."""

    def __init__(self, embedding_model: str, timeline: Timeline | None = None) -> None:
        self.items: list[Item] = []
        self.slots: dict[str, int] = {}
        self.timeline = timeline
        self.total_length = 0
        self._embedding_model = embedding_model
        self._terms: list[str] = []
        self._lengths = array("f")
        # Each entry is a slot, with the term's count in its lowest bits.
        self._postings: dict[str, array[int]] = {}
        self._vectors: Vector = np.zeros((0, 0), np.float32)
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)
        self._signed = 0
        self._has_vector = array("b")

    def __len__(self) -> int:
        return len(self.items)

    def put(self, rows: Iterable[tuple[Item, Searchable]]) -> None:
        embedded: dict[int, Vector] = {}
        for item, searchable in rows:
            slot = self.slots.setdefault(item.id, len(self.items))
            if slot == len(self.items):
                self.items.append(item)
                self._terms.append("")
                self._lengths.append(0)
                self._has_vector.append(False)
            self.items[slot] = item
            if searchable.terms != self._terms[slot]:
                self._set_terms(slot, searchable.terms)
            if searchable.embedding is not None and searchable.embedding_model == self._embedding_model:
                embedded[slot] = searchable.embedding
            elif self._has_vector[slot]:
                self._forget_vector(slot)
        if embedded or self._vectors.size:
            self._set_vectors(embedded)

    def terms(self, slot: int) -> str:
        return self._terms[slot]

    def lengths(self, slots: Slots) -> Vector:
        return np.frombuffer(self._lengths, np.float32)[slots]

    def frequency(self, term: str) -> int:
        return len(self._postings.get(term, ()))

    def occurrences(self, terms: Sequence[str]) -> tuple[Slots, Slots, NDArray[np.int32]]:
        """For each term in each row that has it: the term's position among these, the slot, and the count."""
        postings = [self._postings.get(term, _NO_POSTINGS) for term in terms]
        entries = np.frombuffer(b"".join(postings), np.int32)
        positions = np.repeat(np.arange(len(terms)), np.array([len(each) for each in postings], np.intp))
        return positions, (entries >> _COUNT_BITS).astype(np.intp), entries & _MAX_COUNT

    def vector(self, slot: int) -> Vector | None:
        return self._vectors[slot] if self._has_vector[slot] else None

    def have_vectors(self, slots: Slots) -> NDArray[np.bool_]:
        return np.frombuffer(self._has_vector, np.bool_)[slots]

    def similarities(self, vectors: Vector | None, slots: Slots) -> Vector:
        """Each row's best with any of the vectors; zero for a row that has no comparable one."""
        if vectors is None or vectors.shape[1] != self._vectors.shape[1]:
            return np.zeros(len(slots), np.float32)
        if 2 * len(slots) < len(self):
            rows = self._vectors[slots]
            return reduce(np.maximum, (rows @ vector for vector in vectors))
        return reduce(np.maximum, (self._vectors[: len(self)] @ vector for vector in vectors))[slots]

    def roughly_nearest(self, vector: Vector, count: int) -> Slots:
        """About `count` slots, among which the nearest almost surely are."""
        if len(vector) != self._vectors.shape[1]:
            return np.zeros(0, np.intp)
        if self._signed < len(self):
            self._signs[:, self._signed : len(self)] = _signs(self._vectors[self._signed : len(self)])
            self._signed = len(self)
        distances = np.zeros(len(self), np.uint16)
        for column, bits in zip(self._signs, _signs(vector[None])[:, 0], strict=True):
            distances += np.bitwise_count(column[: len(self)] ^ bits)
        sample = distances[::_SAMPLED_EVERY]
        rank = min(count // _SAMPLED_EVERY, len(sample) - 1)
        return np.flatnonzero(distances <= np.partition(sample, rank)[rank])[: 4 * count]

    def _set_terms(self, slot: int, terms: str) -> None:
        postings = self._postings
        for term in set(self._terms[slot].split()):
            postings[term] = array("i", (entry for entry in postings[term] if entry >> _COUNT_BITS != slot))
        split, base = terms.split(), slot << _COUNT_BITS
        for term, count in Counter(split).items():
            entry = base + (count if count < _MAX_COUNT else _MAX_COUNT)
            if term in postings:
                postings[term].append(entry)
            else:
                postings[term] = array("i", (entry,))
        self.total_length += len(split) - int(self._lengths[slot])
        self._terms[slot], self._lengths[slot] = terms, len(split)

    def _forget_vector(self, slot: int) -> None:
        self._vectors[slot], self._signs[:, slot], self._has_vector[slot] = 0, 0, False

    def _set_vectors(self, embedded: dict[int, Vector]) -> None:
        size = self._vectors.shape[1] or len(next(iter(embedded.values())))
        if len(self) > len(self._vectors):
            # Room to grow only once it has grown: most scopes are read far more often than written.
            grown = np.zeros((len(self) + len(self._vectors) // 4, size), np.float32)
            grown[: len(self._vectors), : self._vectors.shape[1]] = self._vectors
            self._vectors, self._signed = grown, 0
            self._signs = np.zeros((-(-size // 64), len(grown)), np.uint64)
        for slot, vector in embedded.items():
            if len(vector) == size:
                self._vectors[slot], self._has_vector[slot] = vector, True
                if slot < self._signed:
                    self._signs[:, slot] = _signs(vector[None])[:, 0]


def _signs(vectors: Vector) -> NDArray[np.uint64]:
    """A column for each vector, so that each word of all the rows lies together."""
    packed = np.packbits(vectors > 0, axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T
