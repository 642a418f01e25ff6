"""Runs the workflows and their activities."""

import asyncio
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker

from afterwit.activities.consulting import SLOTS, ConsultingActivities
from afterwit.activities.learning import LearningActivities
from afterwit.runtime.logs import configure_logging
from afterwit.runtime.services import Services, open_services
from afterwit.runtime.settings import load_settings
from afterwit.workflows.policies import MODEL_TASK_QUEUE, TASK_QUEUE
from afterwit.workflows.registry import RUNNER, UPKEEP_SCHEDULE, WORKFLOWS

logger = logging.getLogger(__name__)

_ACTIVITY_SLOTS = 8
_RETRY_SECONDS = 2


def run_worker() -> None:
    configure_logging()
    os.nice(10)  # Where they share a machine, a recall matters more than a cycle.
    with open_services(load_settings()) as services:

        async def until_signalled() -> None:
            stop = asyncio.Event()
            for each in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(each, stop.set)
            await work(services, stop)

        asyncio.run(until_signalled())


async def work(services: Services, stop: asyncio.Event) -> None:
    """Waits for Temporal if need be, then works until `stop` is set and running activities have ended."""
    while (temporal := await _connect(services)) is None:
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _RETRY_SECONDS)
            return
    with ThreadPoolExecutor(_ACTIVITY_SLOTS, thread_name_prefix="activity") as threads:
        consulting = Worker(
            temporal,
            task_queue=MODEL_TASK_QUEUE,
            activities=ConsultingActivities(services.core).all(),
            max_concurrent_activities=SLOTS,
        )
        async with (
            consulting,
            Worker(
                temporal,
                task_queue=TASK_QUEUE,
                workflows=WORKFLOWS,
                workflow_runner=RUNNER,
                activities=LearningActivities(services.core).all(),
                activity_executor=threads,
                max_concurrent_activities=_ACTIVITY_SLOTS,
                max_cached_workflows=200,
                # How long a workflow's next task waits for a worker that has died.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
                graceful_shutdown_timeout=timedelta(seconds=5),
            ),
        ):
            await stop.wait()


async def _connect(services: Services) -> Client | None:
    try:
        temporal = await services.temporal()
        # Whatever was recorded while no worker ran should not wait for the next sweep.
        await temporal.get_schedule_handle(UPKEEP_SCHEDULE).trigger()
    except Exception as error:
        logger.warning("Waiting for Temporal: %s", error)
        return None
    return temporal
