from temporalio import workflow

from afterwit.store.errands import Errand


@workflow.defn
class Curate:
    @workflow.run
    async def run(self, errand: Errand) -> None:
        raise NotImplementedError


@workflow.defn
class Evolve:
    @workflow.run
    async def run(self, errand: Errand) -> None:
        raise NotImplementedError
