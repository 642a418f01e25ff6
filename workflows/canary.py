"""Follows one change on trial until it is promoted, rejected or out of time."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import FailureError

from afterwit.activities.canary import CanaryActivities
from afterwit.service.canaries import Standing
from afterwit.store.errands import Errand
from afterwit.store.experiments import WAKE
from afterwit.workflows.errands import finish
from afterwit.workflows.policies import QUICK

# A verdict wakes it, so these looks are mostly for the record: about 65 in 14 days.
_FIRST_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=6)


@workflow.defn
class Canary:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.run
    async def run(self, errand: Errand) -> Standing | None:
        standing = None
        if errand.subject.endswith(WAKE):
            await _wake(replace(errand, subject=errand.subject.removesuffix(WAKE)))
        else:
            standing = await self._follow(errand)
        await finish(errand)
        return standing

    @workflow.signal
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


async def _wake(canary: Errand) -> None:
    try:
        await workflow.get_external_workflow_handle(canary.workflow_id).signal(Canary.wake)
    except FailureError:  # It has ended, or will look as soon as it starts.
        if workflow.cancellation_reason() is not None:
            raise
