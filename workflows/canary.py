"""Follows one change on trial until it is promoted, rejected or out of time."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow

from afterwit.activities.canary import CanaryActivities
from afterwit.service.canaries import Standing
from afterwit.store.errands import Errand
from afterwit.workflows.errands import ASKED_AGAIN, finish
from afterwit.workflows.policies import QUICK

# A signal wakes it once there is a verdict. The timed checks only keep its history current: about 65 in 14 days.
_FIRST_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=6)


@workflow.defn
class Canary:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.run
    async def run(self, errand: Errand) -> Standing:
        standing = await self._follow(errand)
        await finish(errand)
        return standing

    @workflow.signal(name=ASKED_AGAIN)
    def wake(self) -> None:
        """Weigh the arms now."""
        self._is_woken = True

    async def _follow(self, errand: Errand) -> Standing:
        pause = _FIRST_PAUSE
        while True:
            self._is_woken = False
            standing = await workflow.execute_activity_method(
                CanaryActivities.weigh_canary, errand, summary="Compare the arms; act on a verdict", **QUICK
            )
            workflow.set_current_details(f"{standing.status}: {standing.account}")
            if standing.status != "running":
                return standing
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._is_woken,
                    timeout=min(pause, timedelta(seconds=max(1, standing.seconds_left))),
                    timeout_summary=f"Wait for more runs: {standing.account}",
                )
            pause = min(2 * pause, _LONGEST_PAUSE)
