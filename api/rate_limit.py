"""A limit on requests a minute, kept in this process."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

_MINUTE_NS = 60 * 10**9


class RateLimit:
    """Each client may send a minute's requests at once, and earns them back evenly. For one thread.

    Past `max_clients`, the one that was served longest ago is forgotten, and starts afresh.
    """

    def __init__(
        self, per_minute: int, *, max_clients: int = 50_000, clock: Callable[[], int] = time.monotonic_ns
    ) -> None:
        self.per_minute = per_minute
        self._max_clients, self._clock = max_clients, clock
        self._paid_off_at: OrderedDict[int, int] = OrderedDict()

    def allows(self, client: Hashable) -> bool:
        """Counts the request, unless it is refused."""
        if not self.per_minute:
            return True
        key, now = hash(client), self._clock()  # A hash takes the same room however long the name is.
        paid_off_at = max(self._paid_off_at.get(key, now), now) + _MINUTE_NS // self.per_minute
        if paid_off_at > now + _MINUTE_NS:
            return False
        self._paid_off_at[key] = paid_off_at
        self._paid_off_at.move_to_end(key)
        if len(self._paid_off_at) > self._max_clients:
            self._paid_off_at.popitem(last=False)
        return True
