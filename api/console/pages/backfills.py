import asyncio
from typing import Annotated, Any

from fastapi import Form, Response

from afterwit.api.backfills import Backfills, Schedules
from afterwit.api.console.paging import LIMIT, Offset, paged, sliced
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Reviewing, Visit
from afterwit.models import BackfillIn, BackfillScheduleIn
from afterwit.models.fields import ObjectId

router = page_router()


@router.get("/backfills")
async def list_backfills(visit: Reviewing, skip: Offset = 0, after: ObjectId | None = None) -> Response:
    backfills, schedules = await asyncio.gather(
        Backfills(visit.gateway, visit.caller).recent(visit.agent_id, skip + LIMIT),
        Schedules(visit.gateway, visit.caller).page(visit.agent_id, limit=LIMIT, after=after),
    )
    return visit.page(
        "backfills",
        backfills=sliced(backfills, skip),
        schedules=paged(schedules, lambda each: each.id),
    )


@router.post("/start-backfill")
async def start(visit: Reviewing) -> Response:
    request = BackfillIn(**await _filled_in(visit, "since", "until", "use_model"))
    await Backfills(visit.gateway, visit.caller).start(request)
    return await visit.done("backfill-started")


@router.post("/cancel-backfill")
async def cancel(visit: Reviewing, backfill: ObjectId) -> Response:
    await Backfills(visit.gateway, visit.caller).cancel(backfill)
    return await visit.done("backfill-cancelled")


@router.post("/schedule-backfill")
async def create_schedule(visit: Reviewing) -> Response:
    request = BackfillScheduleIn(**await _filled_in(visit, "last_hours", "cron", "use_model"))
    await Schedules(visit.gateway, visit.caller).create(request)
    return await visit.done("schedule-created")


@router.post("/pause-schedule")
async def pause_schedule(visit: Reviewing, schedule: ObjectId, paused: Annotated[bool, Form()]) -> Response:
    await Schedules(visit.gateway, visit.caller).set_paused(schedule, paused)
    return await visit.done("schedule-paused" if paused else "schedule-resumed")


@router.post("/remove-schedule")
async def remove_schedule(visit: Reviewing, schedule: ObjectId) -> Response:
    await Schedules(visit.gateway, visit.caller).remove(schedule)
    return await visit.done("schedule-removed")


async def _filled_in(visit: Visit, *names: str) -> dict[str, Any]:
    """For the wire model to check, as it does for REST."""
    form = await visit.request.form()
    return {"agent_id": visit.agent_id} | {name: form[name] for name in names if form.get(name)}
