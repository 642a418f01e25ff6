from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from afterwit.api.backfills import Backfills, Schedules
from afterwit.api.dependencies import GatewayDep, Page, Reviewer
from afterwit.models import BackfillIn, BackfillOut, BackfillSchedule, BackfillScheduleIn
from afterwit.models.fields import AgentId, ObjectId

router = APIRouter(prefix="/v1", tags=["backfill"])


class Recent(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent_id: AgentId | None = None
    limit: int = Field(default=20, ge=1, le=1000)


class SchedulePage(Page):
    agent_id: AgentId | None = None


@router.post("/backfills", status_code=202)
async def start_backfill(request: BackfillIn, caller: Reviewer, gateway: GatewayDep) -> BackfillOut:
    """Learn again from an agent's history, behind live runs. A repeat gives the backfill that is running."""
    return await Backfills(gateway, caller).start(request)


@router.get("/backfills")
async def list_backfills(
    query: Annotated[Recent, Query()], caller: Reviewer, gateway: GatewayDep
) -> list[BackfillOut]:
    """List recent backfills: those that are running, then those that ended last."""
    return await Backfills(gateway, caller).recent(query.agent_id, query.limit)


@router.get("/backfills/{backfill_id}")
async def read_backfill(backfill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> BackfillOut:
    """See how far a backfill has come."""
    return await Backfills(gateway, caller).read(backfill_id)


@router.post("/backfills/{backfill_id}/cancel", status_code=202)
async def cancel_backfill(backfill_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> BackfillOut:
    """Stop a backfill. The runs that it has already sent to learning are still learned from."""
    return await Backfills(gateway, caller).cancel(backfill_id)


@router.post("/backfill-schedules")
async def create_schedule(
    request: BackfillScheduleIn, caller: Reviewer, gateway: GatewayDep
) -> BackfillSchedule:
    """Backfill an agent's last hours at an interval or by cron. A repeat gives the existing schedule."""
    return await Schedules(gateway, caller).create(request)


@router.get("/backfill-schedules")
async def list_schedules(
    page: Annotated[SchedulePage, Query()], caller: Reviewer, gateway: GatewayDep
) -> list[BackfillSchedule]:
    """List the backfill schedules by id."""
    return await Schedules(gateway, caller).page(**page.model_dump())


@router.post("/backfill-schedules/{schedule_id}/pause")
async def pause_schedule(schedule_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> BackfillSchedule:
    """Pause a schedule. A backfill that is running goes on."""
    return await Schedules(gateway, caller).set_paused(schedule_id, True)


@router.post("/backfill-schedules/{schedule_id}/resume")
async def resume_schedule(schedule_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> BackfillSchedule:
    """Resume a paused schedule, from the next time that is due."""
    return await Schedules(gateway, caller).set_paused(schedule_id, False)


@router.delete("/backfill-schedules/{schedule_id}", status_code=204)
async def remove_schedule(schedule_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> None:
    """Remove a schedule. A backfill that is running goes on."""
    await Schedules(gateway, caller).remove(schedule_id)
