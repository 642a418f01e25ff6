"""What routes work with: calls that are held to a key's binding, and writes that must also wake learning."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import Concatenate, ParamSpec, Self, TypeVar

import anyio
from temporalio.client import Client

from afterwit.api.metrics import Metrics
from afterwit.api.nudger import Nudger
from afterwit.llm.slots import SLOTS
from afterwit.models import (
    AskIn,
    AskOut,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    Lane,
    Memory,
    MemoryIds,
    MemoryIn,
    RecallRequest,
    RecallResponse,
    Retried,
)
from afterwit.service import agents, confinement, episodes
from afterwit.service.access import Caller, authenticate
from afterwit.service.ask import ask
from afterwit.service.audit import note_deed
from afterwit.service.core import Core
from afterwit.service.memories import reviewing, saving
from afterwit.service.recall import recall

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 8
_LOCAL_RECALL_THREADS = 3 if (os.cpu_count() or 1) > 2 else 2


class Gateway:
    def __init__(self, core: Core, nudger: Nudger) -> None:
        self.core = core
        self.nudger = nudger
        self.metrics = Metrics()
        self._temporal: Client | None = None
        self._asking = anyio.CapacityLimiter(SLOTS)
        # With a local embedder a recall is all computation, and more threads only contend for the cores.
        recall_threads = _THREADS if core.embedder_with_deadline else _LOCAL_RECALL_THREADS
        # Three pools, so that a scope being loaded or a slow embedder fills only one of them.
        quick = ThreadPoolExecutor(_THREADS, "quick")
        self._other_threads = ThreadPoolExecutor(_THREADS, "other")
        self._threads: dict[object, ThreadPoolExecutor] = {
            recall: ThreadPoolExecutor(recall_threads, "recall"),
            authenticate: quick,
            episodes.record: quick,
        }

    async def __aenter__(self) -> Self:
        self._nudging = asyncio.create_task(self.nudger.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._nudging.cancel()
        for threads in (self._other_threads, *self._threads.values()):
            threads.shutdown()

    async def run(self, operation: Callable[Concatenate[Core, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Operations block on Postgres and the embedder, so each takes one trip to a thread."""
        threads = self._threads.get(operation, self._other_threads)
        call = partial(operation, self.core, *args, **kwargs)
        # The context has the request's id, for whatever the operation logs.
        return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, call)

    @asynccontextmanager
    async def temporal(self) -> AsyncIterator[Client]:
        """For requests that need its answer. After a failure it connects anew, which also prepares the namespace."""
        try:
            self._temporal = self._temporal or await self.nudger.connect()
            yield self._temporal
        except BaseException:
            self._temporal = None
            raise

    async def recall(self, caller: Caller, request: RecallRequest) -> RecallResponse:
        response = await self.run(recall, caller, caller.binding.confine(request))
        self.metrics.count_recall(response)
        return response

    async def record(
        self, caller: Caller, batch: Sequence[EpisodeIn], lane: Lane = Lane.live
    ) -> list[EpisodeOut]:
        batch = [caller.binding.confine(episode) for episode in batch]
        results = await self.run(episodes.record, caller, batch, lane)
        for episode, result in zip(batch, results, strict=True):
            if result.reflection_scheduled:
                self.nudger.nudge(caller.tenant_id, episode.scope.agent_id)
                self.metrics.count_episode(episode)
        return results

    async def save_memories(self, caller: Caller, batch: Sequence[MemoryIn]) -> MemoryIds:
        batch = [caller.binding.confine(memory) for memory in batch]
        ids = await self.run(saving.remember, caller, batch)
        if self.core.model:  # Only a language model has anything more to do with a new memory.
            for agent_id in {memory.scope.agent_id for memory in batch}:
                self.nudger.nudge(caller.tenant_id, agent_id)
        return ids

    async def approve_memory(self, caller: Caller, memory_id: str) -> Memory:
        memory = await self.run(reviewing.approve, caller, memory_id)
        self.nudger.nudge(caller.tenant_id, memory.agent_id)
        return memory

    async def edit_memory(self, caller: Caller, memory_id: str, content: str) -> Memory:
        memory = await self.run(reviewing.edit, caller, memory_id, content)
        self.nudger.nudge(caller.tenant_id, memory.agent_id)
        return memory

    async def delete_memory(self, caller: Caller, memory_id: str) -> None:
        self.nudger.nudge(caller.tenant_id, await self.run(reviewing.delete, caller, memory_id))

    async def ask(self, caller: Caller, request: AskIn) -> AskOut:
        """On threads of its own: a slow model must not take those that recall needs."""
        request = caller.binding.confine(request)
        return await anyio.to_thread.run_sync(
            ask, self.core, caller, request, abandon_on_cancel=True, limiter=self._asking
        )

    async def reflect(self, caller: Caller, agent_id: str) -> None:
        await self.run(agents.ask_for_cycle, caller, agent_id)
        await self.run(note_deed, caller, "agent.reflection_asked", agent_id)
        self.nudger.nudge(caller.tenant_id, agent_id, urgent=True)

    async def retry_set_aside(self, caller: Caller, agent_id: str) -> Retried:
        retried = await self.run(agents.retry_set_aside, caller, agent_id)
        self.nudger.nudge(caller.tenant_id, agent_id, urgent=True)
        return retried

    async def feedback(self, caller: Caller, request: FeedbackIn) -> None:
        await self.require_episode(caller, request.episode_id)
        self.nudger.nudge(caller.tenant_id, await self.run(episodes.give_feedback, caller, request))

    async def require_episode(self, caller: Caller, episode_id: str) -> None:
        if caller.binding:
            await self.run(confinement.require_episode, caller, episode_id)

    async def read_skill(
        self, reader: Callable[[Core, Caller, str, str], T], caller: Caller, agent_id: str, ref: str
    ) -> T:
        agent_id = caller.binding.agent(agent_id)
        if caller.binding:
            await self.run(confinement.require_skill, caller, agent_id, ref)
        return await self.run(reader, caller, agent_id, ref)
