"""When each of a scope's memories was said, and what that says about them.

Memories said within minutes of each other are one conversation. An answer often has none of the question's words,
which are in what was said just before or after it.
"""

from array import array
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from afterwit.learning.dates import Period
from afterwit.learning.words import terms
from afterwit.store.memories import StoredMemory

Slots = NDArray[np.intp]

REACH = 2
"""How many memories on either side count as a memory's neighbours."""
_PAUSE_SECONDS = 600
_TIME_TERMS = frozenset(
    terms("ago last month next recently since today tomorrow tonight week weekend year yesterday")
)


class Timeline:
    def __init__(self) -> None:
        self._times = array("d")
        self._subjects = array("q")
        self._asks = array("b")
        self._tells_time = array("b")

    def put(self, slot: int, memory: StoredMemory, words: str) -> None:
        if slot == len(self._times):
            split = words.split()
            self._times.append(0)
            # A memory most often opens with whom or what it is about.
            self._subjects.append(hash(split[0]) if split else 0)
            self._asks.append("?" in memory.content)
            self._tells_time.append(not _TIME_TERMS.isdisjoint(split))
        if self._times[slot] != (moment := memory.valid_from.timestamp()) or slot == len(self._times) - 1:
            self._times[slot] = moment
            self.__dict__.pop("_sorted", None)

    @cached_property
    def _sorted(self) -> tuple[Slots, Slots, NDArray[np.float64], Slots]:
        times = np.array(self._times)
        order = np.argsort(times, kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return (
            order,
            ranks,
            times[order],
            np.cumsum(np.diff(times[order], prepend=times[order[:1]]) > _PAUSE_SECONDS),
        )

    def everything(self) -> Slots:
        """In the order said."""
        return self._sorted[0]

    def around(self, slots: Slots) -> Slots:
        """These and their neighbours, in the order said."""
        order, ranks, *_ = self._sorted
        reached = ranks[slots][:, None] + np.arange(-REACH, REACH + 1)
        return order[np.unique(reached.clip(0, len(order) - 1))]

    def during(self, periods: Sequence[Period]) -> Slots:
        order, _, times, _ = self._sorted
        bounds = np.searchsorted(times, [[moment.timestamp() for moment in period] for period in periods])
        return np.concatenate([order[start:end] for start, end in bounds]) if periods else order[:0]

    def places(self, slots: Slots) -> tuple[Slots, Slots]:
        """Each one's rank in time, and the number of its conversation."""
        _, ranks, _, conversations = self._sorted
        return ranks[slots], conversations[ranks[slots]]

    def is_about(self, slots: Slots, query_terms: Sequence[str]) -> NDArray[np.bool_]:
        wanted = np.array([hash(term) for term in query_terms], np.int64)
        return (np.frombuffer(self._subjects, np.int64)[slots] == wanted[:, None]).any(axis=0)

    def is_within(self, slots: Slots, periods: Sequence[Period]) -> NDArray[np.bool_]:
        times = np.frombuffer(self._times)[slots]
        return np.any(
            [(start.timestamp() <= times) & (times < end.timestamp()) for start, end in periods], axis=0
        )

    def asks(self, slots: Slots) -> NDArray[np.int8]:
        return np.frombuffer(self._asks, np.int8)[slots]

    def tells_time(self, slots: Slots) -> NDArray[np.int8]:
        return np.frombuffer(self._tells_time, np.int8)[slots]
