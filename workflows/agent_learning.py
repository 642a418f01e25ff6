"""The one long-lived workflow of each agent: it decides when to learn, and from which lane."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import ValidationError
from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, ChildWorkflowError

from afterwit.activities.learning import LearningActivities
from afterwit.activities.packs import PackActivities
from afterwit.errors import describe_problems
from afterwit.models import AgentSettings, Lane
from afterwit.service.cycle.stages import Slice
from afterwit.service.packs.materializing import Grant
from afterwit.workflows.consulting import ModelTrack
from afterwit.workflows.cycle import HarvestLabels, MaterializePack, ReconcileMemories, Reflect
from afterwit.workflows.failures import reason_for
from afterwit.workflows.plasticity import Plasticity
from afterwit.workflows.policies import QUICK, back_off, priority, search_attributes
from afterwit.workflows.progress import Progress

# A live run waits for the backfill slice under way, so those are smaller.
_SLICES = {Lane.live: 250, Lane.backfill: 100}
_FIRST_BACK_OFF = timedelta(seconds=10)
LONG_HISTORY = 1024
"""Events. A new worker replays each agent's history, and has ten seconds for as many as it takes on at once."""


@workflow.defn
class AgentLearning:
    @workflow.init
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._is_ending = False

    @workflow.run
    async def run(self, progress: Progress) -> None:
        await asyncio.gather(self._run_cycles(), self._run_model_track())
        await workflow.wait_condition(workflow.all_handlers_finished)
        workflow.continue_as_new(progress)

    async def _run_model_track(self) -> None:
        """It ends first when history is long, so that cycles never wait for a call that hangs."""
        progress = self._progress
        await ModelTrack(progress.agent, progress.model, _history_is_long, on_learned=self._look_again).run()
        self._is_ending = True

    async def _run_cycles(self) -> None:
        while not self._is_ending:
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

    @workflow.update
    async def configure(self, changes: dict[str, Any]) -> Plasticity:
        """Changes caps, gates or `paused`. They are stored in Postgres, so they outlast Temporal's own state."""
        self._progress.plasticity.settings = await workflow.execute_activity_method(
            PackActivities.save_settings,
            args=[self._progress.agent, changes],
            summary="Store the settings",
            **QUICK,
        )
        self.nudge()
        return self._progress.plasticity

    @configure.validator
    def _check_changes(self, changes: dict[str, Any]) -> None:
        try:
            AgentSettings.model_validate(changes)
        except ValidationError as error:
            raise ApplicationError(describe_problems(error.errors())) from None

    @workflow.query
    def state(self) -> Progress:
        return self._progress

    async def _wait_until_due(self) -> None:
        progress = self._progress
        await workflow.wait_condition(
            lambda: bool(progress.live_due_at or progress.look_again or self._is_ending)
        )
        while progress.live_due_at and not progress.look_again and not self._is_due():
            await self._pause(progress.live_due_at - workflow.now(), "Wait for more runs")

    def _look_again(self) -> None:
        self._progress.look_again = True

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
        progress.draining, progress.look_again = True, False
        if self._is_due():
            # Cleared before counting, so that whatever arrives from here on brings a nudge of its own.
            progress.first_nudge_at = progress.live_due_at = None
            progress.urgent, progress.draining_live = False, True
        progress.pending = pending = await workflow.execute_activity_method(
            LearningActivities.take_stock, progress.agent, summary="Count the runs that wait", **QUICK
        )
        plasticity = progress.plasticity
        plasticity.settings = pending.settings
        plasticity.interactions, plasticity.feedback_events = pending.interactions, pending.feedback_events
        progress.model.has_work |= pending.for_model
        progress.model.is_paused = pending.settings.paused
        if pending.settings.paused:
            progress.draining = progress.draining_live = False
            return
        if progress.draining_live and pending.live:
            await self._cycle(Lane.live, pending.live)
        elif pending.backfill:
            await self._cycle(Lane.backfill, pending.backfill)
        elif pending.is_pack_due:
            await self._cycle(Lane.live, 0)
        else:
            progress.draining = False
        if pending.live and not progress.draining_live and progress.live_due_at is None:
            self.nudge()  # Their own nudge was lost.
        progress.draining_live &= pending.live > _SLICES[Lane.live]
        progress.failures_in_a_row = 0
        workflow.set_current_details(progress.account())

    async def _cycle(self, lane: Lane, waiting: int) -> None:
        progress, agent = self._progress, self._progress.agent
        progress.cycles += 1
        runs = min(waiting, _SLICES[lane])

        def options(child: type) -> dict[str, Any]:
            return {
                "id": f"{child.__name__}/{agent.tenant_id}/{agent.agent_id}/{progress.cycles}",
                "search_attributes": search_attributes(agent),
                "priority": priority(agent, lane, is_under_way=bool(runs) and child is not HarvestLabels),
                "static_summary": f"Cycle {progress.cycles}, {child.__name__}: {runs} {lane} run{'s' * (runs != 1)}",
            }

        slice_ = Slice(agent.tenant_id, agent.agent_id, lane, _SLICES[lane])
        for child in (HarvestLabels, Reflect, ReconcileMemories) if runs else ():
            counts = await workflow.execute_child_workflow(child.run, slice_, **options(child))
            if child is not ReconcileMemories:
                counts.pop("runs", None)
            progress.count(counts)
        cycle_key = f"{workflow.info().run_id}/{progress.cycles}"
        grant = Grant(agent.tenant_id, agent.agent_id, cycle_key, progress.plasticity.open_cycle())
        result = await workflow.execute_child_workflow(MaterializePack.run, grant, **options(MaterializePack))
        progress.plasticity.spent, progress.last_pack_decision = result.applied, result.reason
        if result.pack_id:
            progress.count({"packs_promoted" if result.is_promoted else "packs_rejected": 1})

    async def _back_off(self, reason: str) -> None:
        progress = self._progress
        progress.failures_in_a_row += 1
        progress.last_failure = reason
        workflow.set_current_details(progress.account())
        with suppress(ActivityError):  # Postgres may be what failed.
            await workflow.execute_activity_method(
                LearningActivities.note_failure,
                args=[progress.agent, reason],
                summary="Note the failure",
                **QUICK,
            )
        await self._pause(back_off(_FIRST_BACK_OFF, progress.failures_in_a_row), f"Back off: {reason}")


def _history_is_long() -> bool:
    info = workflow.info()
    return info.get_current_history_length() >= LONG_HISTORY or info.is_continue_as_new_suggested()
