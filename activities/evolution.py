"""The steps in which the language model edits a weak skill."""

from temporalio import activity

from afterwit.activities.consulting import ModelActivities
from afterwit.service.consulting import evolving
from afterwit.service.consulting.attempts import Result
from afterwit.store.errands import Errand


class EvolutionActivities(ModelActivities):
    @activity.defn
    async def evolve_skill(self, errand: Errand) -> Result:
        """Proposing and scoring are one step, so that the candidates' text stays out of the history."""
        return await self._run(evolving.evolve, errand.tenant_id, errand.subject)

    @activity.defn
    async def note_evolution(self, errand: Errand, result: Result) -> None:
        await self._run(evolving.note_outcome, errand, result)
