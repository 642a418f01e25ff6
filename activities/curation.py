from collections.abc import Callable
from typing import Any

from temporalio import activity

from afterwit.activities.learning import AgentRef, Counts
from afterwit.service.core import Core
from afterwit.service.skills import curating


class CurationActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [self.ask_for_due_curation, self.merge_duplicates, self.age_skills, self.nominate]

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
