"""The steps that bring stored vectors up to date with the embedder."""

import time
from collections import Counter

from temporalio import activity

from afterwit.activities.base import Activities, Counts, uninterrupted_activity
from afterwit.service.reembedding import is_reembedding_due, reembed_some

_SECONDS_AT_A_TIME = 20


class ReembeddingActivities(Activities):
    @activity.defn
    def is_reembedding_due(self) -> bool:
        return is_reembedding_due(self._core)

    @uninterrupted_activity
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
