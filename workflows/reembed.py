"""After a change of embedder, or an outage of one, brings every row's vector up to date."""

from collections import Counter
from contextlib import suppress

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import WorkflowAlreadyStartedError

from afterwit.activities.base import Counts
from afterwit.activities.reembedding import ReembeddingActivities
from afterwit.workflows.policies import BATCHED, QUICK


@workflow.defn
class Reembed:
    """If the embedder is still down this fails, and the next sweep starts it again."""

    @workflow.run
    async def run(self, done: Counts) -> Counts:
        while counts := await workflow.execute_activity_method(
            ReembeddingActivities.reembed, summary="Embed rows that lack a current vector", **BATCHED
        ):
            done = dict(Counter(done) + Counter(counts))
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(done)
        return done


async def reembed_if_due() -> None:
    if await workflow.execute_activity_method(
        ReembeddingActivities.is_reembedding_due, summary="Look for rows that lack a current vector", **QUICK
    ):
        with suppress(WorkflowAlreadyStartedError):
            await workflow.start_child_workflow(
                Reembed.run,
                {},
                id="reembed",
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                priority=Priority(priority_key=5),
            )
