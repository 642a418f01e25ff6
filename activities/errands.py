"""The step with which every errand's workflow ends."""

from temporalio import activity

from afterwit.activities.base import Activities
from afterwit.service import errands
from afterwit.store.errands import Errand


class ErrandActivities(Activities):
    @activity.defn
    def finish_errand(self, errand: Errand) -> None:
        errands.finish(self._core, errand)
