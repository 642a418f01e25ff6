"""The one step of a canary, which its workflow repeats."""

from temporalio import activity

from afterwit.activities.base import Activities
from afterwit.service import canaries
from afterwit.store.errands import Errand


class CanaryActivities(Activities):
    @activity.defn
    def weigh_canary(self, errand: Errand) -> canaries.Standing:
        return canaries.weigh(self._core, errand.tenant_id, errand.subject)
