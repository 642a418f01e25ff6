"""A bounded, resumable pass over one agent's history. Each run of the workflow takes one page."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import (
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleIntervalSpec,
    ScheduleSpec,
    ScheduleState,
)
from temporalio.exceptions import ActivityError, ApplicationError

from afterwit.activities.backfill import BackfillActivities
from afterwit.activities.base import AgentRef
from afterwit.models import BackfillIn, Lane
from afterwit.service.backfill import Pass, SentPage, Survey, temporal_id
from afterwit.store.backfill import Cursor, StoredSchedule
from afterwit.workflows.failures import reason_for
from afterwit.workflows.nudging import nudge
from afterwit.workflows.policies import QUICK, TASK_QUEUE, back_off, priority, search_attributes

MEMO = "progress"
"""The memo holds a copy of the progress. Unlike a query, reading it needs no worker and no replay."""
_FIRST_LOOK = timedelta(seconds=1)
_LONGEST_LOOK = timedelta(seconds=30)
_FIRST_BACK_OFF = timedelta(seconds=10)


@dataclass
class BackfillProgress:
    """All of the workflow's state. It travels whole through continue-as-new."""

    tenant_id: str
    request: BackfillIn
    survey: Survey | None = None
    after: Cursor | None = None
    behind: int = 0
    """The runs of the pages that are finished."""
    page: SentPage | None = None
    """The one that is in the lane."""
    waiting: int = 0
    idle_looks: int = 0
    """How many times in a row `waiting` was found unchanged."""
    set_aside: int = 0
    failures_in_a_row: int = 0
    reason: str | None = None

    @property
    def agent(self) -> AgentRef:
        return AgentRef(self.tenant_id, self.request.agent_id)

    @property
    def done(self) -> int:
        return self.behind + (max(self.page.runs - self.waiting, 0) if self.page else 0)


@workflow.defn
class Backfill:
    @workflow.init
    def __init__(self, progress: BackfillProgress) -> None:
        self._progress = progress

    @workflow.run
    async def run(self, progress: BackfillProgress) -> BackfillProgress:
        is_complete = False
        try:
            is_complete = await self._take_page()
            progress.failures_in_a_row = 0
        except ActivityError as error:
            _stop_if_cancelled()
            await self._back_off(error)
        if not is_complete:
            _stop_if_cancelled()
            workflow.continue_as_new(progress, memo={MEMO: progress})
        return progress

    @workflow.query
    def progress(self) -> BackfillProgress:
        return self._progress

    async def _take_page(self) -> bool:
        """Goes on from wherever the last run stopped. Gives whether the pass is complete."""
        progress = self._progress
        if progress.survey is None:
            progress.survey = await workflow.execute_activity_method(
                BackfillActivities.survey_history,
                args=[progress.tenant_id, progress.request],
                summary="Fix the range and count its runs",
                **QUICK,
            )
        pass_ = Pass(progress.tenant_id, progress.request, progress.survey.window, progress.after)
        if progress.page is None:
            progress.page = await workflow.execute_activity_method(
                BackfillActivities.send_page, pass_, summary="Send a page to the backfill lane", **QUICK
            )
            progress.waiting = progress.page.runs
            self._show(reason=None)
            if progress.page.runs:
                await nudge(progress.agent, urgent=True)
        if not await self._drain():
            return False
        page = progress.page
        is_last = page.runs < progress.request.page_size
        if is_last:
            progress.set_aside = await workflow.execute_activity_method(
                BackfillActivities.count_set_aside, pass_, summary="Count the runs set aside", **QUICK
            )
        progress.behind, progress.after, progress.page = progress.behind + page.runs, page.last, None
        self._show(reason=None)
        return is_last

    async def _drain(self) -> bool:
        """Waits for the lane to empty, looking less often while nothing moves. False if history grew long first."""
        progress = self._progress
        while progress.waiting:
            _stop_if_cancelled()
            if workflow.info().is_continue_as_new_suggested():
                return False
            pause = min(_FIRST_LOOK * (1 + progress.idle_looks // 5), _LONGEST_LOOK)
            await workflow.sleep(pause, summary=f"Wait for the lane to drain: {progress.waiting} to go")
            backlog = await workflow.execute_activity_method(
                BackfillActivities.count_backlog, progress.agent, summary="Count the runs that wait", **QUICK
            )
            progress.idle_looks = progress.idle_looks + 1 if backlog.runs == progress.waiting else 0
            progress.waiting = backlog.runs
            self._show(reason=backlog.waiting_for)
        return True

    async def _back_off(self, error: ActivityError) -> None:
        progress = self._progress
        if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
            self._show(reason=error.cause.message)
            raise error
        progress.failures_in_a_row += 1
        self._show(reason=reason_for(error))
        await workflow.sleep(
            back_off(_FIRST_BACK_OFF, progress.failures_in_a_row), summary=f"Back off: {progress.reason}"
        )

    def _show(self, *, reason: str | None) -> None:
        self._progress.reason = reason
        workflow.upsert_memo({MEMO: self._progress})


def _stop_if_cancelled() -> None:
    """A cancellation that arrives while a signal is on its way raises nothing by itself."""
    if workflow.cancellation_reason() is not None:
        raise asyncio.CancelledError


def start_options(tenant_id: str, own_id: str, request: BackfillIn) -> dict[str, Any]:
    """What a client and a schedule both start the workflow with."""
    progress = BackfillProgress(tenant_id, request)
    return {
        "arg": progress,
        "id": temporal_id(tenant_id, own_id),
        "task_queue": TASK_QUEUE,
        "memo": {MEMO: progress},
        "priority": priority(progress.agent, Lane.backfill),
    }


def as_temporal_schedule(stored: StoredSchedule) -> Schedule:
    """Temporal's default skips a start while the last backfill still runs."""
    wanted = stored.request
    request = BackfillIn(agent_id=wanted.agent_id, last_hours=wanted.last_hours, use_model=wanted.use_model)
    action = ScheduleActionStartWorkflow(
        Backfill.run,
        typed_search_attributes=search_attributes(AgentRef(stored.tenant_id, wanted.agent_id)),
        **start_options(stored.tenant_id, stored.id, request),
    )
    every = [ScheduleIntervalSpec(timedelta(minutes=wanted.every_minutes))] if wanted.every_minutes else []
    spec = ScheduleSpec(intervals=every, cron_expressions=[wanted.cron] if wanted.cron else [])
    return Schedule(action, spec, state=ScheduleState(paused=stored.paused))
