"""The whole engine in the caller's process, behind the same methods as the HTTP client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from typing import Self

from afterwit.api.errors import STATUSES
from afterwit.api.gateway import Gateway
from afterwit.api.nudger import Nudger
from afterwit.errors import GatewayError
from afterwit.models import (
    AgentRuntime,
    AskIn,
    AskOut,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    MemoryIn,
    RecallRequest,
    RecallResponse,
)
from afterwit.protocol import SavedIds
from afterwit.runtime.first_key import LOCAL_TENANT
from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings, load_settings
from afterwit.runtime.worker import worker_thread
from afterwit.service import agents
from afterwit.service.access import Caller, checked_tenant_id
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.service.skills import reading


class EmbeddedClient:
    """Needs no server: it reads the same settings as `afterwit serve`, and shares its data."""

    def __init__(self, tenant_id: str = LOCAL_TENANT, settings: Settings | None = None) -> None:
        self._caller = Caller(checked_tenant_id(tenant_id), "embedded")
        self._settings = settings
        self._held = AsyncExitStack()
        self._gateway: Gateway | None = None

    async def start(self, run_worker: bool = True) -> Self:
        if self._gateway is None:
            engine = _engine(self._settings or load_settings(), run_worker)
            self._gateway = await self._held.enter_async_context(engine)
        return self

    async def aclose(self) -> None:
        self._gateway = None
        await self._held.aclose()

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def recall(self, req: RecallRequest) -> RecallResponse:
        async with self._calling() as gateway:
            return await gateway.recall(self._caller, req)

    async def record(self, ep: EpisodeIn) -> EpisodeOut:
        async with self._calling() as gateway:
            return (await gateway.record(self._caller, [ep]))[0]

    async def feedback(self, fb: FeedbackIn) -> None:
        async with self._calling() as gateway:
            await gateway.feedback(self._caller, fb)

    async def remember(self, m: MemoryIn) -> SavedIds:
        async with self._calling() as gateway:
            return SavedIds(await gateway.save_memories(self._caller, [m]))

    async def ask(self, req: AskIn) -> AskOut:
        async with self._calling() as gateway:
            return await gateway.ask(self._caller, req)

    async def skill_markdown(self, agent_id: str, name: str) -> str | None:
        async with self._calling() as gateway:
            try:
                return await gateway.run(reading.skill_markdown, self._caller, agent_id, name)
            except NotFoundError:
                return None

    async def reflect(self, agent_id: str) -> AgentRuntime:
        """Learns now from all that is pending, and returns once that is done. A paused agent gives 409."""
        async with self._calling() as gateway:
            await gateway.reflect(self._caller, agent_id)
            while (
                runtime := await gateway.run(agents.agent_runtime, self._caller, agent_id)
            ).mode != "caught_up":
                if runtime.paused:
                    raise ConflictError("This agent's learning is paused, so it would never catch up.")
                await asyncio.sleep(0.1)
            return runtime

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[Gateway]:
        """Refusals come out as the HTTP client raises them, so that callers can swap one client for the other."""
        if self._gateway is None:
            raise GatewayError("The client has not been started: `await EmbeddedClient().start()`.")
        try:
            yield self._gateway
        except tuple(STATUSES) as error:
            status = STATUSES[type(error)]
            raise GatewayError(f"{status}: {error}", status) from error


@asynccontextmanager
async def _engine(settings: Settings, run_worker: bool) -> AsyncIterator[Gateway]:
    """As an async generator, it is closed by `asyncio.run` if the caller forgets to."""
    held = ExitStack()
    try:
        services = await asyncio.to_thread(held.enter_context, open_services(settings))
        if run_worker:
            held.enter_context(worker_thread(services))
        async with Gateway(services.core, Nudger(services.temporal)) as gateway:
            yield gateway
    finally:
        await asyncio.to_thread(held.close)
