from temporalio import workflow

from afterwit.store.errands import Errand


@workflow.defn
class DeliverWebhook:
    @workflow.run
    async def run(self, errand: Errand) -> None:
        raise NotImplementedError
