from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from temporalio import activity

from afterwit.activities.learning import Counts
from afterwit.service.core import Core
from afterwit.service.retention import apply_retention


class RetentionActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [self.apply_retention]

    @activity.defn
    def apply_retention(self) -> Counts:
        purged = apply_retention(self._core, datetime.now(UTC))
        return {f"expired_{name}": count for name, count in purged if count and name != "has_more"}
