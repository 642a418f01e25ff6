"""Shares one process's calls to the model among tenants."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from afterwit.llm.providers import ModelUnavailableError

SLOTS = 64
"""Whoever calls the model needs this many threads, or else calls would queue for those instead."""


class ShareInUseError(ModelUnavailableError):
    def __init__(self) -> None:
        super().__init__("the tenant's share of the calls to the model is in use", retry_after=1)


class Slots:
    """A tenant gets a slot only while it holds fewer than are free.

    Alone it can have half of them, and its calls, however long they hang, leave the other half to the rest.
    A call is refused rather than queued, since a queue of one tenant's calls would take up the threads.
    """

    def __init__(self, size: int = SLOTS) -> None:
        self._size = size
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def one_for(self, tenant_id: str) -> Iterator[None]:
        with self._lock:
            if self._held[tenant_id] >= self._size - self._held.total():
                raise ShareInUseError
            self._held[tenant_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._held -= Counter([tenant_id])
