from collections.abc import Callable
from typing import Any

from temporalio import activity

from afterwit.service import canaries
from afterwit.service.core import Core
from afterwit.store.errands import Errand


class CanaryActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [self.weigh_canary]

    @activity.defn
    def weigh_canary(self, errand: Errand) -> canaries.Standing:
        return canaries.weigh(self._core, errand.tenant_id, errand.subject)
