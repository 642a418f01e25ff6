"""The steps that keep an agent's skills in order without a language model."""

from temporalio import activity

from afterwit.activities.base import Activities, AgentRef, Counts
from afterwit.service.skills import curating


class CurationActivities(Activities):
    @activity.defn
    def ask_for_due_curation(self) -> int:
        return curating.ask_for_due(self._core)

    @activity.defn
    def merge_duplicates(self, agent: AgentRef) -> Counts:
        return dict(curating.merge_duplicates(self._core, agent.tenant_id, agent.agent_id))

    @activity.defn
    def age_skills(self, agent: AgentRef) -> Counts:
        return dict(curating.age_skills(self._core, agent.tenant_id, agent.agent_id))

    @activity.defn
    def nominate(self, agent: AgentRef) -> Counts:
        return dict(curating.nominate(self._core, agent.tenant_id, agent.agent_id))
