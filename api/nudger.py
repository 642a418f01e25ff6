"""Tells Temporal that an agent has work, without making any request wait for it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio.client import Client

from afterwit.activities.base import AgentRef
from afterwit.workflows.agent_learning import AgentLearning
from afterwit.workflows.nudging import start_options
from afterwit.workflows.policies import TASK_QUEUE
from afterwit.workflows.progress import Debounce, Progress

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 1.0
_AT_ONCE = 20
_LULL_SECONDS = Debounce().quiet.total_seconds()
_LONGEST_GAP_SECONDS = Debounce().longest.total_seconds() - _LULL_SECONDS


@dataclass
class Pace:
    """When one agent's next nudge goes out.

    A nudge costs a signal and a workflow task, and a busy agent's cycle takes all of its runs anyway. So the gap between
    nudges doubles while the writes keep coming. No run waits longer for that than the debounce alone would let it.
    """

    wanted_at: float | None = None
    """The time of the newest write that no nudge has followed."""
    is_urgent: bool = False
    gap: float = 0
    gap_ends_at: float = 0

    def is_due(self, now: float) -> bool:
        if self.wanted_at is None:
            return False
        return self.is_urgent or now >= min(self.gap_ends_at, self.wanted_at + _LULL_SECONDS)

    def is_idle(self, now: float) -> bool:
        return self.wanted_at is None and now >= self.gap_ends_at

    def after_nudge(self, now: float) -> "Pace":
        gap = 0 if self.is_urgent else min(2 * self.gap or _INTERVAL_SECONDS, _LONGEST_GAP_SECONDS)
        return Pace(gap=gap, gap_ends_at=now + gap)


class Nudger:
    """A nudge that is lost costs only time: the sweep follows."""

    def __init__(self, connect: Callable[[], Awaitable[Client]]) -> None:
        self.connect = connect
        self._paces: dict[AgentRef, Pace] = {}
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
                await self._send_due(temporal)
                was_reachable = True
            except Exception as error:
                if was_reachable:
                    logger.warning("Temporal did not take a nudge; learning waits until it does: %s", error)
                temporal, was_reachable = None, False
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_urgent.wait(), _INTERVAL_SECONDS)

    def _want(self, agent: AgentRef, urgent: bool) -> None:
        pace = self._paces.setdefault(agent, Pace())
        pace.wanted_at = time.monotonic()
        pace.is_urgent |= urgent
        self._has_work.set()

    async def _send_due(self, temporal: Client) -> None:
        """After a failure, the nudges that were not taken stay due, the failed ones last."""
        now = time.monotonic()
        self._paces = {agent: pace for agent, pace in self._paces.items() if not pace.is_idle(now)}
        agents = [agent for agent, pace in self._paces.items() if pace.is_due(now)]
        for start in range(0, len(agents), _AT_ONCE):
            sends = (self._send(temporal, agent) for agent in agents[start : start + _AT_ONCE])
            for error in await asyncio.gather(*sends, return_exceptions=True):
                if error:
                    raise error
        if not self._paces:
            self._has_work.clear()

    async def _send(self, temporal: Client, agent: AgentRef) -> None:
        pace = self._paces[agent]
        self._paces[agent] = pace.after_nudge(time.monotonic())
        try:
            await temporal.start_workflow(
                AgentLearning.run,
                Progress(agent),
                task_queue=TASK_QUEUE,
                start_signal="nudge",
                start_signal_args=[pace.is_urgent],
                rpc_timeout=timedelta(seconds=5),
                **start_options(agent),
            )
        except Exception:
            self._want(agent, self._paces.pop(agent).is_urgent or pace.is_urgent)
            raise
