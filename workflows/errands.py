"""An errand is a row in Postgres that asks for a workflow. That workflow takes its `Errand`, and ends with `finish`."""

from temporalio import workflow

from afterwit.activities.errands import ErrandActivities
from afterwit.store.errands import Errand
from afterwit.workflows.policies import QUICK

ASKED_AGAIN = "asked_again"
"""A signal, for a workflow that sleeps until its errand is asked for again. The others need not handle it."""


async def finish(errand: Errand) -> None:
    await workflow.execute_activity_method(
        ErrandActivities.finish_errand, errand, summary="Mark the errand as done", **QUICK
    )
