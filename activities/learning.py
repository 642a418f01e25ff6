"""The steps of a learning cycle."""

from collections import Counter

from temporalio import activity

from afterwit.activities.base import Activities, AgentRef, Counts, uninterrupted_activity
from afterwit.service import agents
from afterwit.service.cycle.stages import Slice, Step, advance
from afterwit.service.cycle.steps import HARVEST, RECONCILE, REFLECT


class LearningActivities(Activities):
    @activity.defn
    def take_stock(self, agent: AgentRef) -> agents.Stock:
        return agents.take_stock(self._core, agent.tenant_id, agent.agent_id)

    @uninterrupted_activity
    def harvest_labels(self, slice_: Slice) -> Counts:
        return self._advance(HARVEST, slice_)

    @uninterrupted_activity
    def file_findings(self, slice_: Slice) -> Counts:
        return self._advance(REFLECT, slice_)

    @uninterrupted_activity
    def publish_lessons(self, slice_: Slice) -> Counts:
        return self._advance(RECONCILE, slice_)

    @activity.defn
    def note_failure(self, agent: AgentRef, reason: str) -> None:
        agents.note_failure(self._core, agent.tenant_id, agent.agent_id, reason)

    def _advance(self, step: Step, slice_: Slice) -> Counts:
        total: Counter[str] = Counter()
        for counts in advance(self._core, step, slice_):
            total += counts
            activity.heartbeat(dict(total))
            if activity.is_cancelled() or activity.is_worker_shutdown():
                break  # The rest stays pending, for the next cycle.
        return dict(total)
