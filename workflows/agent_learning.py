"""The one long-lived workflow of each agent: it decides when to learn, and from which lane."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError, ChildWorkflowError

from afterwit.activities.learning import AgentRef, Counts, LearningActivities
from afterwit.models import Lane
from afterwit.service.agents import Stock
from afterwit.service.cycle.stages import Slice
from afterwit.workflows.consulting import ModelProgress, ModelTrack
from afterwit.workflows.cycle import HarvestLabels, ReconcileMemories, Reflect
from afterwit.workflows.failures import reason_for
from afterwit.workflows.policies import QUICK, back_off, priority, search_attributes

SUMMARY = "Learns from one agent's runs: waits for a lull, then takes live runs before backfill"
_SLICE = 250
_FIRST_BACK_OFF = timedelta(seconds=10)


@dataclass(frozen=True)
class Debounce:
    """Learning starts once runs have stopped coming for `quiet`, or `longest` after the first of them."""

    quiet: timedelta = timedelta(seconds=5)
    longest: timedelta = timedelta(seconds=30)


@dataclass
class Progress:
    """All of the workflow's state. It travels whole through continue-as-new."""

    agent: AgentRef
    debounce: Debounce = Debounce()
    first_nudge_at: datetime | None = None
    live_due_at: datetime | None = None
    urgent: bool = False
    draining_live: bool = False
    draining: bool = False
    pending: Stock = field(default_factory=Stock)
    cycles: int = 0
    totals: Counts = field(default_factory=dict)
    failures_in_a_row: int = 0
    last_failure: str | None = None
    model: ModelProgress = field(default_factory=ModelProgress)


@workflow.defn
class AgentLearning:
    @workflow.init
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    @workflow.run
    async def run(self, progress: Progress) -> None:
        await asyncio.gather(
            self._run_cycles(), ModelTrack(progress.agent, progress.model, _history_is_long).run()
        )
        await workflow.wait_condition(workflow.all_handlers_finished)
        workflow.continue_as_new(progress)

    async def _run_cycles(self) -> None:
        while not _history_is_long():
            if not self._progress.draining:
                await self._wait_until_due()
            try:
                await self._work()
            except (ActivityError, ChildWorkflowError) as error:
                if workflow.cancellation_reason() is not None:
                    raise
                await self._back_off(reason_for(error))

    @workflow.signal
    def nudge(self, urgent: bool = False) -> None:
        """There is work in Postgres. An urgent nudge skips the debounce and any back-off."""
        progress, now = self._progress, workflow.now()
        progress.urgent |= urgent
        progress.model.urgent |= urgent
        progress.first_nudge_at = progress.first_nudge_at or now
        progress.live_due_at = min(
            now + progress.debounce.quiet, progress.first_nudge_at + progress.debounce.longest
        )

    @workflow.update
    def run_now(self) -> Progress:
        self.nudge(urgent=True)
        return self._progress

    @workflow.query
    def state(self) -> Progress:
        return self._progress

    async def _wait_until_due(self) -> None:
        progress = self._progress
        await workflow.wait_condition(lambda: progress.live_due_at is not None or _history_is_long())
        while progress.live_due_at and not self._is_due():
            await self._pause(progress.live_due_at - workflow.now(), "Wait for more runs")

    def _is_due(self) -> bool:
        due_at = self._progress.live_due_at
        return self._progress.urgent or (due_at is not None and due_at <= workflow.now())

    async def _pause(self, duration: timedelta, summary: str) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._progress.urgent, timeout=duration, timeout_summary=summary
            )

    async def _work(self) -> None:
        """Runs one cycle, if there is anything to run it on."""
        progress = self._progress
        progress.draining = True
        if self._is_due():
            # Cleared before counting, so that whatever arrives from here on brings a nudge of its own.
            progress.first_nudge_at = progress.live_due_at = None
            progress.urgent, progress.draining_live = False, True
        progress.pending = pending = await workflow.execute_activity_method(
            LearningActivities.take_stock, progress.agent, summary="Count the runs that wait", **QUICK
        )
        progress.model.has_work |= pending.for_model
        if progress.draining_live and pending.live:
            await self._cycle(Lane.live, min(pending.live, _SLICE))
        elif pending.backfill:
            await self._cycle(Lane.backfill, min(pending.backfill, _SLICE))
        else:
            progress.draining = False
        if pending.live and not progress.draining_live and progress.live_due_at is None:
            self.nudge()  # Their own nudge was lost.
        progress.draining_live &= pending.live > _SLICE
        progress.failures_in_a_row = 0
        workflow.set_current_details(_account(progress))

    async def _cycle(self, lane: Lane, runs: int) -> None:
        progress, agent = self._progress, self._progress.agent
        progress.cycles += 1
        for child in (HarvestLabels, Reflect, ReconcileMemories):
            counts = await workflow.execute_child_workflow(
                child.run,
                Slice(agent.tenant_id, agent.agent_id, lane, _SLICE),
                id=f"{child.__name__}/{agent.tenant_id}/{agent.agent_id}/{progress.cycles}",
                search_attributes=search_attributes(agent),
                priority=priority(agent, lane),
                static_summary=f"Cycle {progress.cycles}, {child.__name__}: {runs} {lane} run{'s' * (runs != 1)}",
            )
            if child is not ReconcileMemories:
                counts.pop("runs", None)
            progress.totals = dict(Counter(progress.totals) + Counter(counts))

    async def _back_off(self, reason: str) -> None:
        progress = self._progress
        progress.failures_in_a_row += 1
        progress.last_failure = reason
        workflow.set_current_details(_account(progress))
        with suppress(ActivityError):  # Postgres may be what failed.
            await workflow.execute_activity_method(
                LearningActivities.note_failure,
                args=[progress.agent, reason],
                summary="Note the failure",
                **QUICK,
            )
        await self._pause(back_off(_FIRST_BACK_OFF, progress.failures_in_a_row), f"Back off: {reason}")


def _history_is_long() -> bool:
    return workflow.info().is_continue_as_new_suggested()


def _account(progress: Progress) -> str:
    """Markdown for Temporal's UI."""
    lines = [f"- {name.replace('_', ' ')}: {count}" for name, count in sorted(progress.totals.items())]
    if progress.last_failure:
        lines.append(f"- last failure: {progress.last_failure}")
    return "\n".join((f"So far, in {progress.cycles} cycle{'s' * (progress.cycles != 1)}:", *lines))
