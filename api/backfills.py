"""Starts, reads and cancels backfills in Temporal, and keeps their schedules both there and in Postgres."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Literal

from temporalio.client import (
    Client,
    ScheduleAlreadyRunningError,
    ScheduleHandle,
    WorkflowExecution,
    WorkflowExecutionStatus,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from afterwit.activities.backfill import unless_missing
from afterwit.activities.base import AgentRef
from afterwit.api.gateway import Gateway
from afterwit.models import BackfillIn, BackfillOut, BackfillSchedule, BackfillScheduleIn
from afterwit.service import backfill, schedules
from afterwit.service.access import Caller
from afterwit.service.audit import note_deed
from afterwit.service.backfill import temporal_id
from afterwit.service.errors import BadRequestError, NotFoundError, UnavailableError
from afterwit.store.backfill import StoredSchedule
from afterwit.workflows.backfill import MEMO, Backfill, BackfillProgress, as_temporal_schedule, start_options
from afterwit.workflows.policies import AGENT, TENANT, search_attributes

_PATIENCE_SECONDS = 10
_STATUSES: dict[WorkflowExecutionStatus | None, Literal["running", "completed", "cancelled"]] = {
    WorkflowExecutionStatus.RUNNING: "running",
    WorkflowExecutionStatus.CONTINUED_AS_NEW: "running",
    WorkflowExecutionStatus.COMPLETED: "completed",
    WorkflowExecutionStatus.CANCELED: "cancelled",
    WorkflowExecutionStatus.TERMINATED: "cancelled",
}


@dataclass(frozen=True)
class Backfills:
    gateway: Gateway
    caller: Caller

    async def start(self, request: BackfillIn) -> BackfillOut:
        backfill.require_consent(self.gateway.core, request)
        tenant_id, backfill_id = self.caller.tenant_id, backfill.backfill_id(request)
        async with _reaching(self.gateway) as temporal:
            await temporal.start_workflow(
                Backfill.run,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                search_attributes=search_attributes(AgentRef(tenant_id, request.agent_id)),
                **start_options(tenant_id, backfill_id, request),
            )
        await self.gateway.run(
            note_deed, self.caller, "backfill.started", backfill_id, agent_id=request.agent_id
        )
        return await self.read(backfill_id)

    async def read(self, backfill_id: str) -> BackfillOut:
        async with _reaching(self.gateway) as temporal:
            with unless_missing():
                handle = temporal.get_workflow_handle(temporal_id(self.caller.tenant_id, backfill_id))
                return await _shown(await handle.describe())
        raise NotFoundError("No such backfill.")

    async def recent(self, agent_id: str | None, limit: int) -> list[BackfillOut]:
        # Neither kind of id can hold a quote or a backslash.
        query = f"WorkflowType = '{Backfill.__name__}' AND ExecutionStatus != 'ContinuedAsNew'"
        query += f" AND {TENANT.name} = '{self.caller.tenant_id}'"
        query += f" AND {AGENT.name} = '{agent_id}'" if agent_id else ""
        async with _reaching(self.gateway) as temporal:
            return [await _shown(each) async for each in temporal.list_workflows(query, limit=limit)]

    async def cancel(self, backfill_id: str) -> BackfillOut:
        async with _reaching(self.gateway) as temporal:
            with unless_missing():  # Or has ended.
                await temporal.get_workflow_handle(temporal_id(self.caller.tenant_id, backfill_id)).cancel()
        shown = await self.read(backfill_id)
        await self.gateway.run(
            note_deed, self.caller, "backfill.cancelled", backfill_id, agent_id=shown.agent_id
        )
        return shown


@dataclass(frozen=True)
class Schedules:
    """Temporal is changed first, so nothing is stored while it is down. `Upkeep` mends a change left half done."""

    gateway: Gateway
    caller: Caller

    async def create(self, request: BackfillScheduleIn) -> BackfillSchedule:
        stored = await self.gateway.run(schedules.plan_schedule, self.caller, request)
        async with _reaching(self.gateway) as temporal:
            handle = _handle(temporal, stored)
            with suppress(ScheduleAlreadyRunningError):
                await temporal.create_schedule(handle.id, as_temporal_schedule(stored))
                if request.cron and not (await handle.describe()).info.next_action_times:
                    await handle.delete()
                    raise BadRequestError("`cron` names a date that never comes, such as 31 February.")
        await self.gateway.run(schedules.save_schedule, self.caller, stored)
        return await self._shown(stored)

    async def page(self, agent_id: str | None, *, limit: int, after: str | None) -> list[BackfillSchedule]:
        stored = await self.gateway.run(
            schedules.list_schedules, self.caller, agent_id, limit=limit, after=after
        )
        return [await self._shown(each) for each in stored]

    async def set_paused(self, schedule_id: str, paused: bool) -> BackfillSchedule:
        stored = await self.gateway.run(schedules.read_schedule, self.caller, schedule_id)
        async with _reaching(self.gateway) as temporal:
            with unless_missing():
                handle = _handle(temporal, stored)
                await (handle.pause() if paused else handle.unpause())
        await self.gateway.run(schedules.set_paused, self.caller, schedule_id, paused)
        return await self._shown(replace(stored, paused=paused))

    async def remove(self, schedule_id: str) -> None:
        stored = await self.gateway.run(schedules.read_schedule, self.caller, schedule_id)
        async with _reaching(self.gateway) as temporal:
            with unless_missing():
                await _handle(temporal, stored).delete()
        await self.gateway.run(schedules.remove_schedule, self.caller, schedule_id)

    async def _shown(self, stored: StoredSchedule) -> BackfillSchedule:
        shown = BackfillSchedule(**dict(stored.request), id=stored.id, paused=stored.paused, next_run_at=None)
        async with _reaching(self.gateway) as temporal:
            with unless_missing():
                held = await _handle(temporal, stored).describe()
                shown.paused = held.schedule.state.paused
                shown.next_run_at = None if shown.paused else min(held.info.next_action_times, default=None)
        return shown


@asynccontextmanager
async def _reaching(gateway: Gateway) -> AsyncIterator[Client]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), gateway.temporal() as temporal:
            yield temporal
    except (RPCError, RuntimeError, TimeoutError) as error:  # A failure to connect is a RuntimeError.
        if isinstance(error, RPCError) and error.status == RPCStatusCode.INVALID_ARGUMENT:
            raise BadRequestError(f"Temporal refused this: {error.message}") from error
        raise UnavailableError(
            "Temporal cannot be reached, and backfills need it. Recall and record still work; try again later."
        ) from error


def _handle(temporal: Client, stored: StoredSchedule) -> ScheduleHandle:
    return temporal.get_schedule_handle(temporal_id(stored.tenant_id, stored.id))


async def _shown(execution: WorkflowExecution) -> BackfillOut:
    progress = await execution.memo_value(MEMO, type_hint=BackfillProgress)
    survey, status = progress.survey, _STATUSES.get(execution.status, "failed")
    bounds = survey.window if survey else progress.request
    return BackfillOut(
        id=execution.id.removeprefix(temporal_id(progress.tenant_id, "")),
        agent_id=progress.request.agent_id,
        status=status,
        since=bounds.since,
        until=bounds.until,
        use_model=progress.request.use_model,
        total=survey.runs if survey else None,
        done=progress.done,
        set_aside=progress.set_aside,
        reason=progress.reason,
        started_at=survey.window.opened_at if survey else None,
        ended_at=None if status == "running" else execution.close_time,
        workflow_id=execution.id,
    )
