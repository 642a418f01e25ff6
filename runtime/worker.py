"""Runs the workflows and their activities."""

import asyncio
import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker

from afterwit.activities.backfill import BackfillActivities
from afterwit.activities.canary import CanaryActivities
from afterwit.activities.consulting import ConsultingActivities
from afterwit.activities.curation import CurationActivities
from afterwit.activities.errands import ErrandActivities
from afterwit.activities.evolution import EvolutionActivities
from afterwit.activities.learning import LearningActivities
from afterwit.activities.packs import PackActivities
from afterwit.activities.reembedding import ReembeddingActivities
from afterwit.activities.upkeep import UpkeepActivities
from afterwit.activities.webhooks import WebhookActivities
from afterwit.llm.slots import SLOTS
from afterwit.runtime.errand_relay import relay_errands
from afterwit.runtime.logs import LoggedSteps, configure_logging
from afterwit.runtime.namespace import UPKEEP_SCHEDULE, keep_prepared
from afterwit.runtime.services import Services, open_services
from afterwit.runtime.settings import Settings, load_settings
from afterwit.runtime.stack import LocalTemporal
from afterwit.service.core import Core
from afterwit.workflows.backfill import as_temporal_schedule
from afterwit.workflows.policies import MODEL_TASK_QUEUE, TASK_QUEUE
from afterwit.workflows.registry import RUNNER, WORKFLOWS

logger = logging.getLogger("afterwit.worker")

_ACTIVITY_SLOTS = _WORKFLOW_TASK_SLOTS = 8
_RETRY_SECONDS = 2


def run_worker(settings: Settings | None = None, parents_temporal: LocalTemporal | None = None) -> None:
    settings = settings or load_settings()
    configure_logging(settings.log_level)
    with open_services(settings, parents_temporal) as services:
        # On a shared machine recalls go first. At a still lower priority, a busy API would starve learning.
        os.nice(5)

        async def until_signalled() -> None:
            stop = asyncio.Event()
            for each in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(each, stop.set)
            await _work(services, stop)

        asyncio.run(until_signalled())


@contextmanager
def worker_thread(services: Services) -> Iterator[None]:
    """A worker with an event loop of its own, which the caller's code can neither block nor cancel."""
    stop = asyncio.Event()
    with closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_until_complete, args=[_work(services, stop)], daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()


async def _work(services: Services, stop: asyncio.Event) -> None:
    """Works whenever Temporal can be reached, until `stop` is set and running activities have ended."""
    last_reason = None
    while not stop.is_set():
        try:
            await _poll(services, stop)
        except Exception as error:
            if str(error) != last_reason:
                logger.warning("Waiting for Temporal: %s", error)
            last_reason = str(error)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _RETRY_SECONDS)


async def _poll(services: Services, stop: asyncio.Event) -> None:
    core, temporal = services.core, await services.temporal()
    # Whatever was recorded while no worker ran should not wait for the next sweep.
    await temporal.get_schedule_handle(UPKEEP_SCHEDULE).trigger()
    with ThreadPoolExecutor(_ACTIVITY_SLOTS, thread_name_prefix="activity") as threads:
        async with _model_worker(temporal, core), _main_worker(temporal, core, threads):
            chores = [
                asyncio.create_task(relay_errands(core, temporal)),
                asyncio.create_task(keep_prepared(temporal)),
            ]
            try:
                await stop.wait()
            finally:
                for chore in chores:
                    chore.cancel()


def _model_worker(temporal: Client, core: Core) -> Worker:
    return Worker(
        temporal,
        task_queue=MODEL_TASK_QUEUE,
        activities=[*ConsultingActivities(core).all(), *EvolutionActivities(core).all()],
        max_concurrent_activities=SLOTS,
        interceptors=[LoggedSteps()],
    )


def _main_worker(temporal: Client, core: Core, threads: ThreadPoolExecutor) -> Worker:
    return Worker(
        temporal,
        task_queue=TASK_QUEUE,
        workflows=WORKFLOWS,
        workflow_runner=RUNNER,
        activities=[
            *LearningActivities(core).all(),
            *PackActivities(core).all(),
            *CanaryActivities(core).all(),
            *CurationActivities(core).all(),
            *ErrandActivities(core).all(),
            *UpkeepActivities(core).all(),
            *WebhookActivities(core).all(),
            *ReembeddingActivities(core).all(),
            *BackfillActivities(core, as_temporal_schedule).all(),
        ],
        interceptors=[LoggedSteps()],
        activity_executor=threads,
        max_concurrent_activities=_ACTIVITY_SLOTS,
        # Many replays at once share one interpreter, so all would time out and start over, for ever.
        max_concurrent_workflow_tasks=_WORKFLOW_TASK_SLOTS,
        max_cached_workflows=500,
        # How long a workflow's next task waits for a worker that has died.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=timedelta(seconds=5),
    )


if __name__ == "__main__":  # As the child of `afterwit serve`, which pipes in the arguments.
    run_worker(*pickle.load(sys.stdin.buffer))
