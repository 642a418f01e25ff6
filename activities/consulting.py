"""The steps that call the language model. They have a task queue of their own, so a hung call holds up nothing else."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import anyio
from temporalio import activity

from afterwit.activities.base import Activities, AgentRef
from afterwit.llm.slots import SLOTS
from afterwit.service import agents
from afterwit.service.consulting.attempts import Batch, Result, attempt, probe
from afterwit.service.consulting.reconciling import plan_reconciliation, reconcile
from afterwit.service.consulting.reflecting import plan_reflection, reflect
from afterwit.service.core import Core

T = TypeVar("T")

_CALLS_FOR_ONE_AGENT = 4
_HEARTBEAT_SECONDS = 2


class ModelActivities(Activities):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._threads = anyio.CapacityLimiter(SLOTS)

    async def _run(self, operation: Callable[..., T], *args: object) -> T:
        """Heartbeats while the thread blocks, so that a killed worker is noticed in seconds, not minutes."""
        call = anyio.to_thread.run_sync(
            operation, self._core, *args, abandon_on_cancel=True, limiter=self._threads
        )
        running = asyncio.ensure_future(call)
        try:
            while not (await asyncio.wait([running], timeout=_HEARTBEAT_SECONDS))[0]:
                activity.heartbeat()
            return running.result()
        finally:
            running.cancel()


class ConsultingActivities(ModelActivities):
    @activity.defn
    async def plan_reflection(self, agent: AgentRef) -> list[list[str]]:
        return await self._run(plan_reflection, agent.tenant_id, agent.agent_id, _CALLS_FOR_ONE_AGENT)

    @activity.defn
    async def reflect_on_runs(self, batch: Batch) -> Result:
        return await self._run(attempt, batch, reflect)

    @activity.defn
    async def plan_reconciliation(self, agent: AgentRef) -> list[list[str]]:
        return await self._run(plan_reconciliation, agent.tenant_id, agent.agent_id, _CALLS_FOR_ONE_AGENT)

    @activity.defn
    async def reconcile_memories(self, batch: Batch) -> Result:
        return await self._run(attempt, batch, reconcile)

    @activity.defn
    async def probe_model(self, agent: AgentRef) -> Result:
        return await self._run(probe, agent.tenant_id)

    @activity.defn
    async def note_waiting(self, agent: AgentRef, reason: str | None) -> None:
        await self._run(agents.note_waiting, agent.tenant_id, agent.agent_id, reason)
