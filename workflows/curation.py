"""The care of an agent's skills: `Curate` needs no model, and nominates skills for `Evolve`, which does."""

from datetime import timedelta
from typing import Any

from temporalio import workflow

from afterwit.activities.base import AgentRef, Counts
from afterwit.activities.consulting import ConsultingActivities
from afterwit.activities.curation import CurationActivities
from afterwit.activities.evolution import EvolutionActivities
from afterwit.service.consulting.attempts import Result
from afterwit.store.errands import Errand
from afterwit.workflows.errands import finish
from afterwit.workflows.policies import CONSULTING, QUICK

_OVER_ALL_SKILLS: dict[str, Any] = QUICK | {"start_to_close_timeout": timedelta(minutes=5)}
_TRIES = 3


@workflow.defn
class Curate:
    @workflow.run
    async def run(self, errand: Errand) -> Counts:
        agent, counts = AgentRef(errand.tenant_id, errand.agent_id), Counts()
        for step, summary in (
            (CurationActivities.age_skills, "Age unused learned skills"),
            (CurationActivities.merge_duplicates, "Merge duplicate rules"),
            (CurationActivities.nominate, "Nominate harmful rules and weak skills"),
        ):
            done = await workflow.execute_activity_method(step, agent, summary=summary, **_OVER_ALL_SKILLS)
            counts |= done
        await finish(errand)
        return counts


@workflow.defn
class Evolve:
    @workflow.run
    async def run(self, errand: Errand) -> Result:
        for _ in range(_TRIES):
            result = await _try_to_evolve(errand)
            if result.is_outage:
                return result  # The errand is not finished, so it comes due again.
            if not result.failure:
                break
        await workflow.execute_activity_method(
            EvolutionActivities.note_evolution,
            args=[errand, result],
            summary="Audit the outcome",
            **CONSULTING,
        )
        await finish(errand)
        return result


async def _try_to_evolve(errand: Errand) -> Result:
    agent = AgentRef(errand.tenant_id, errand.agent_id)
    probed: Result = await workflow.execute_activity_method(
        ConsultingActivities.probe_model, agent, summary="Is the model up?", **CONSULTING
    )
    if probed.failure:
        return probed
    return await workflow.execute_activity_method(
        EvolutionActivities.evolve_skill,
        errand,
        summary="Propose edits, score them, submit the best",
        **CONSULTING,
    )
