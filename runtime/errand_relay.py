"""Starts a workflow for each errand that is due in Postgres."""

import asyncio
import logging

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from afterwit.activities.base import AgentRef
from afterwit.service import errands
from afterwit.service.core import Core
from afterwit.store.errands import Errand
from afterwit.workflows.errands import ASKED_AGAIN
from afterwit.workflows.policies import TASK_QUEUE, priority, search_attributes

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 5


async def relay_errands(core: Core, temporal: Client) -> None:
    """Runs in every worker until it is cancelled."""
    while True:
        try:
            due = await asyncio.to_thread(errands.take_due, core)
            await asyncio.gather(*(_start(temporal, errand) for errand in due))
            await asyncio.sleep(0 if due else _POLL_SECONDS)
        except Exception as error:
            logger.warning("Errands wait: %s", type(error).__name__)
            await asyncio.sleep(_SECONDS_AFTER_FAILURE)


async def _start(temporal: Client, errand: Errand) -> None:
    agent = AgentRef(errand.tenant_id, errand.agent_id)
    await temporal.start_workflow(
        errand.kind.value,
        errand,
        id=errand.workflow_id,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        start_signal=ASKED_AGAIN if errand.asked > 1 else None,
        task_queue=TASK_QUEUE,
        search_attributes=search_attributes(agent),
        priority=priority(agent),
    )
