"""The steps of a learning cycle. They take ids and give counts: history never holds users' text."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from temporalio import activity

from afterwit.service import agents, errands, traces
from afterwit.service.core import Core
from afterwit.service.cycle.stages import Slice, Step, advance
from afterwit.service.cycle.steps import HARVEST, RECONCILE, REFLECT
from afterwit.store.errands import Errand

Counts = dict[str, int]

# Temporal would cancel by raising inside the step, which would take that for a fault of the run at hand.
_step = activity.defn(no_thread_cancel_exception=True)


@dataclass(frozen=True)
class AgentRef:
    tenant_id: str
    agent_id: str

    @property
    def workflow_id(self) -> str:
        return agents.workflow_id(self.tenant_id, self.agent_id)


class LearningActivities:
    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [
            self.take_stock,
            self.harvest_labels,
            self.file_findings,
            self.publish_lessons,
            self.note_failure,
            self.find_agents_with_work,
            self.finish_errand,
            self.tidy_traces,
        ]

    @activity.defn
    def take_stock(self, agent: AgentRef) -> agents.Stock:
        return agents.take_stock(self._core, agent.tenant_id, agent.agent_id)

    @_step
    def harvest_labels(self, slice_: Slice) -> Counts:
        return self._advance(HARVEST, slice_)

    @_step
    def file_findings(self, slice_: Slice) -> Counts:
        return self._advance(REFLECT, slice_)

    @_step
    def publish_lessons(self, slice_: Slice) -> Counts:
        return self._advance(RECONCILE, slice_)

    @activity.defn
    def note_failure(self, agent: AgentRef, reason: str) -> None:
        agents.note_failure(self._core, agent.tenant_id, agent.agent_id, reason)

    @activity.defn
    def find_agents_with_work(self) -> list[AgentRef]:
        return [AgentRef(*ids) for ids in agents.agents_with_work(self._core)]

    @activity.defn
    def finish_errand(self, errand: Errand) -> None:
        errands.finish(self._core, errand)

    @activity.defn
    def tidy_traces(self) -> Counts:
        return dict(traces.tidy_traces(self._core, datetime.now(UTC)))

    def _advance(self, step: Step, slice_: Slice) -> Counts:
        total: Counter[str] = Counter()
        for counts in advance(self._core, step, slice_):
            total += counts
            activity.heartbeat(dict(total))
            if activity.is_cancelled() or activity.is_worker_shutdown():
                break  # The rest stays pending, for the next cycle.
        return dict(total)
