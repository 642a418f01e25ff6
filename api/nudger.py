"""Tells Temporal that an agent has work, without making any request wait for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client

from afterwit.activities.learning import AgentRef
from afterwit.workflows.agent_learning import AgentLearning, Progress
from afterwit.workflows.policies import TASK_QUEUE, priority, search_attributes

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 1.0
_AT_ONCE = 20


class Nudger:
    """Sends each agent at most one ordinary nudge a second. One that is lost costs only time: the sweep follows."""

    def __init__(self, connect: Callable[[], Awaitable[Client]]) -> None:
        self._connect = connect
        self._temporal: Client | None = None
        self._connecting = asyncio.Lock()
        self._wanted: dict[AgentRef, bool] = {}
        self._has_work = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._was_reachable = True

    def nudge(self, tenant_id: str, agent_id: str, *, urgent: bool = False) -> None:
        self._want(AgentRef(tenant_id, agent_id), urgent)
        if urgent:
            self._is_urgent.set()

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            self._is_urgent.clear()
            wanted, self._wanted = list(self._wanted.items()), {}
            for start in range(0, len(wanted), _AT_ONCE):
                await asyncio.gather(*(self._send(*each) for each in wanted[start : start + _AT_ONCE]))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_urgent.wait(), _INTERVAL_SECONDS)

    def _want(self, agent: AgentRef, urgent: bool) -> None:
        self._wanted[agent] = urgent or self._wanted.get(agent, False)
        self._has_work.set()

    async def _client(self) -> Client:
        async with self._connecting:
            if self._temporal is None:
                self._temporal = await self._connect()
            return self._temporal

    async def _send(self, agent: AgentRef, urgent: bool) -> None:
        try:
            temporal = await self._client()
            await temporal.start_workflow(
                AgentLearning.run,
                Progress(agent),
                id=agent.workflow_id,
                task_queue=TASK_QUEUE,
                start_signal="nudge",
                start_signal_args=[urgent],
                search_attributes=search_attributes(agent),
                priority=priority(agent),
                rpc_timeout=timedelta(seconds=5),
            )
        except Exception as error:
            if self._was_reachable:
                logger.warning("Temporal did not take a nudge; learning waits until it does: %s", error)
            self._was_reachable, self._temporal = False, None
            self._want(agent, urgent)
        else:
            self._was_reachable = True
