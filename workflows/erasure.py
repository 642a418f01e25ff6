"""Finishes an erasure in the background."""

from temporalio import workflow

from afterwit.activities.packs import PackActivities
from afterwit.service.packs.materializing import Materialized
from afterwit.store.errands import Errand
from afterwit.workflows.errands import finish
from afterwit.workflows.policies import BATCHED


@workflow.defn
class EraseUser:
    """Replaces the packs that an erasure dropped. The errand's subject is the erasure's id, never the user's."""

    @workflow.run
    async def run(self, errand: Errand) -> Materialized:
        retrained = await workflow.execute_activity_method(
            PackActivities.retrain_after_erasure,
            errand,
            summary="Train the router on what is left",
            **BATCHED,
        )
        await finish(errand)
        return retrained
