"""What Afterwit sets up in its Temporal namespace: search attributes, and the schedule of the sweep."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleSpec,
)
from temporalio.service import RPCError, RPCStatusCode

from afterwit.workflows.policies import AGENT, TASK_QUEUE, TENANT
from afterwit.workflows.upkeep import Upkeep

UPKEEP_SCHEDULE = "afterwit-upkeep"
_SWEEP_EVERY = timedelta(minutes=1)
_LOOK_FOR_LOSS_SECONDS = 10


async def prepare_namespace(client: Client) -> None:
    """Safe to repeat, from any number of replicas."""
    attributes = dict.fromkeys((TENANT.name, AGENT.name), IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
    try:
        await client.operator_service.add_search_attributes(
            AddSearchAttributesRequest(namespace=client.namespace, search_attributes=attributes)
        )
    except RPCError as error:
        # Temporal Cloud lets only its own console add them.
        if error.status not in (RPCStatusCode.ALREADY_EXISTS, RPCStatusCode.PERMISSION_DENIED):
            raise
    sweep = ScheduleActionStartWorkflow(
        Upkeep.run, id="upkeep", task_queue=TASK_QUEUE, execution_timeout=5 * _SWEEP_EVERY
    )
    with suppress(ScheduleAlreadyRunningError):
        await client.create_schedule(
            UPKEEP_SCHEDULE, Schedule(sweep, ScheduleSpec(intervals=[ScheduleIntervalSpec(_SWEEP_EVERY)]))
        )


async def keep_prepared(client: Client) -> None:
    """Runs in every worker until it is cancelled. A worker's polling does not notice that Temporal came back empty."""
    upkeep = client.get_schedule_handle(UPKEEP_SCHEDULE)
    while True:
        await asyncio.sleep(_LOOK_FOR_LOSS_SECONDS)
        with suppress(RPCError):  # Temporal is down, or not yet ready.
            try:
                await upkeep.describe()
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    await prepare_namespace(client)
                    await upkeep.trigger()
