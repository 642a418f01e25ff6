"""The steps of a backfill, and the one that keeps Temporal's schedules in line with those in Postgres."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from temporalio import activity
from temporalio.client import Schedule, ScheduleAlreadyRunningError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from afterwit.activities.base import Activities, AgentRef, Counts
from afterwit.models import BackfillIn
from afterwit.service import backfill, schedules
from afterwit.service.backfill import Backlog, Pass, SentPage, Survey
from afterwit.service.core import Core
from afterwit.service.errors import RefusalError
from afterwit.store.backfill import StoredSchedule


class BackfillActivities(Activities):
    def __init__(self, core: Core, as_temporal_schedule: Callable[[StoredSchedule], Schedule]) -> None:
        super().__init__(core)
        self._as_temporal_schedule = as_temporal_schedule

    @activity.defn
    def survey_history(self, tenant_id: str, request: BackfillIn) -> Survey:
        return backfill.survey(self._core, tenant_id, request)

    @activity.defn
    def send_page(self, pass_: Pass) -> SentPage:
        try:
            return backfill.send_page(self._core, pass_)
        except RefusalError as error:
            raise ApplicationError(str(error), non_retryable=True) from None

    @activity.defn
    def count_backlog(self, agent: AgentRef) -> Backlog:
        return backfill.backlog(self._core, agent.tenant_id, agent.agent_id)

    @activity.defn
    def count_set_aside(self, pass_: Pass) -> int:
        return backfill.count_set_aside(self._core, pass_)

    @activity.defn
    async def restore_schedules(self) -> Counts:
        """Creates those that Temporal lacks, and deletes those that Postgres lacks.

        Temporal's list lags, and a request may change a schedule meanwhile: the next sweep mends what this one misses.
        """
        temporal = activity.client()
        listed = await temporal.list_schedules()
        held = {each.id async for each in listed if each.id.startswith(backfill.TEMPORAL_PREFIX)}
        stored = await asyncio.to_thread(schedules.every_schedule, self._core)
        wanted = {backfill.temporal_id(each.tenant_id, each.id): each for each in stored}
        counts: Counter[str] = Counter()
        for missing in wanted.keys() - held:
            with suppress(ScheduleAlreadyRunningError):
                await temporal.create_schedule(missing, self._as_temporal_schedule(wanted[missing]))
                counts["schedules_restored"] += 1
        for stray in held - wanted.keys():
            with unless_missing():
                await temporal.get_schedule_handle(stray).delete()
                counts["schedules_deleted"] += 1
        return dict(counts)


@contextmanager
def unless_missing() -> Iterator[None]:
    """Leaves the block if Temporal has no such workflow or schedule."""
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
