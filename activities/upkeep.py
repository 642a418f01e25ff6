"""The steps of the scheduled sweep."""

from datetime import UTC, datetime

from temporalio import activity

from afterwit.activities.base import Activities, AgentRef, Counts
from afterwit.service import agents, traces
from afterwit.service.retention import apply_retention


class UpkeepActivities(Activities):
    @activity.defn
    def find_agents_with_work(self) -> list[AgentRef]:
        return [AgentRef(*ids) for ids in agents.agents_with_work(self._core)]

    @activity.defn
    def tidy_traces(self) -> Counts:
        return dict(traces.tidy_traces(self._core, datetime.now(UTC)))

    @activity.defn
    def apply_retention(self) -> Counts:
        purged = apply_retention(self._core, datetime.now(UTC))
        return {f"expired_{name}": count for name, count in purged if count and name != "has_more"}
