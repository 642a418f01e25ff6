"""Tells Temporal that an agent has work, without making any request wait for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client

from afterwit.activities.learning import AgentRef
from afterwit.workflows.agent_learning import SUMMARY, AgentLearning
from afterwit.workflows.policies import TASK_QUEUE, priority, search_attributes
from afterwit.workflows.progress import Progress

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 1.0
_AT_ONCE = 20


class Nudger:
    """Sends each agent at most one ordinary nudge a second. One that is lost costs only time: the sweep follows."""

    def __init__(self, connect: Callable[[], Awaitable[Client]]) -> None:
        self.connect = connect
        self._wanted: dict[AgentRef, bool] = {}
        self._has_work = asyncio.Event()
        self._is_urgent = asyncio.Event()

    def nudge(self, tenant_id: str, agent_id: str, *, urgent: bool = False) -> None:
        self._want(AgentRef(tenant_id, agent_id), urgent)
        if urgent:
            self._is_urgent.set()

    async def run(self) -> None:
        temporal, was_reachable = None, True
        while True:
            await self._has_work.wait()
            self._is_urgent.clear()
            try:
                temporal = temporal or await self.connect()
                await self._send_wanted(temporal)
                was_reachable = True
            except Exception as error:
                if was_reachable:
                    logger.warning("Temporal did not take a nudge; learning waits until it does: %s", error)
                temporal, was_reachable = None, False
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_urgent.wait(), _INTERVAL_SECONDS)

    def _want(self, agent: AgentRef, urgent: bool) -> None:
        self._wanted[agent] = urgent or self._wanted.get(agent, False)
        self._has_work.set()

    async def _send_wanted(self, temporal: Client) -> None:
        """After a failure, the nudges that were not taken stay wanted, the failed ones last."""
        agents = list(self._wanted)
        for start in range(0, len(agents), _AT_ONCE):
            sends = (self._send(temporal, agent) for agent in agents[start : start + _AT_ONCE])
            for error in await asyncio.gather(*sends, return_exceptions=True):
                if error:
                    raise error
        if not self._wanted:
            self._has_work.clear()

    async def _send(self, temporal: Client, agent: AgentRef) -> None:
        urgent = self._wanted.pop(agent)
        try:
            await temporal.start_workflow(
                AgentLearning.run,
                Progress(agent),
                id=agent.workflow_id,
                task_queue=TASK_QUEUE,
                start_signal="nudge",
                start_signal_args=[urgent],
                search_attributes=search_attributes(agent),
                priority=priority(agent),
                static_summary=SUMMARY,
                rpc_timeout=timedelta(seconds=5),
            )
        except Exception:
            self._want(agent, urgent)
            raise
