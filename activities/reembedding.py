import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from temporalio import activity

from afterwit.activities.learning import Counts
from afterwit.service.core import Core
from afterwit.service.reembedding import is_reembedding_due, reembed_some

_SECONDS_AT_A_TIME = 20


class ReembeddingActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [self.is_reembedding_due, self.reembed]

    @activity.defn
    def is_reembedding_due(self) -> bool:
        return is_reembedding_due(self._core)

    @activity.defn(no_thread_cancel_exception=True)
    def reembed(self) -> Counts:
        total: Counter[str] = Counter()
        until = time.monotonic() + _SECONDS_AT_A_TIME
        while (
            time.monotonic() < until
            and not activity.is_worker_shutdown()
            and (counts := reembed_some(self._core))
        ):
            total += counts
            activity.heartbeat(dict(total))
        return dict(total)
