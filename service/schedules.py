"""The schedules on which an agent's history is sent through learning again."""

from afterwit.learning.digests import digest
from afterwit.models import BackfillScheduleIn
from afterwit.service.access import Caller
from afterwit.service.backfill import require_consent
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import audit, backfill
from afterwit.store.backfill import StoredSchedule


def plan_schedule(core: Core, caller: Caller, request: BackfillScheduleIn) -> StoredSchedule:
    """The schedule that already says the same, or a new one that is not stored yet."""
    require_consent(core, request)
    schedule_id = f"bfs_{digest(request.model_dump_json(exclude_defaults=True))[:16]}"
    with core.database.autocommit(caller.tenant_id) as tx:
        return backfill.get_schedule(tx, schedule_id) or StoredSchedule(tx.tenant_id, schedule_id, request)


def save_schedule(core: Core, caller: Caller, schedule: StoredSchedule) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        backfill.put_schedule(tx, schedule)
        audit.note(tx, caller.actor, "schedule.created", schedule.id, agent_id=schedule.request.agent_id)


def read_schedule(core: Core, caller: Caller, schedule_id: str) -> StoredSchedule:
    with core.database.autocommit(caller.tenant_id) as tx:
        schedule = backfill.get_schedule(tx, schedule_id)
    if schedule is None:
        raise NotFoundError("No such backfill schedule.")
    return schedule


def list_schedules(
    core: Core, caller: Caller, agent_id: str | None, *, limit: int, after: str | None
) -> list[StoredSchedule]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return backfill.schedules(tx, agent_id, limit=limit, after=after)


def every_schedule(core: Core) -> list[StoredSchedule]:
    with core.database.across_tenants() as connection:
        return backfill.every_schedule(connection)


def set_paused(core: Core, caller: Caller, schedule_id: str, paused: bool) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        backfill.set_paused(tx, schedule_id, paused)
        audit.note(tx, caller.actor, "schedule.paused" if paused else "schedule.resumed", schedule_id)


def remove_schedule(core: Core, caller: Caller, schedule_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        backfill.remove_schedule(tx, schedule_id)
        audit.note(tx, caller.actor, "schedule.removed", schedule_id)
