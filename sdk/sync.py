"""Any async client, for code that is not async."""

import functools
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from typing import ParamSpec, Self, TypeVar

import anyio
from anyio.from_thread import BlockingPortal

from afterwit.gateway import GatewayClient
from afterwit.models import (
    AskIn,
    AskOut,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    MemoryIn,
    RecallRequest,
    RecallResponse,
)
from afterwit.protocol import LearnerClient
from afterwit.tools import make_tools

P = ParamSpec("P")
T = TypeVar("T")


class SyncClient:
    """The methods of `LearnerClient`, blocking. Threads may share one.

    It drives `client` (by default a `GatewayClient()`) on an event loop in a thread of its own, so it also
    works where a loop is already running, as in a notebook. It opens that client at first use, and closes it.
    """

    def __init__(self, client: LearnerClient | None = None) -> None:
        self.async_client: LearnerClient = GatewayClient() if client is None else client
        self._lock = threading.Lock()
        self._loop: _LoopThread | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._loop:
                self._loop.stop()

    def recall(self, request: RecallRequest) -> RecallResponse:
        return self.blocking(self.async_client.recall)(request)

    def record(self, episode: EpisodeIn) -> EpisodeOut:
        return self.blocking(self.async_client.record)(episode)

    def feedback(self, feedback: FeedbackIn) -> None:
        self.blocking(self.async_client.feedback)(feedback)

    def remember(self, memory: MemoryIn) -> list[str]:
        return self.blocking(self.async_client.remember)(memory)

    def ask(self, question: AskIn) -> AskOut:
        return self.blocking(self.async_client.ask)(question)

    def skill_markdown(self, agent_id: str, name: str) -> str | None:
        return self.blocking(self.async_client.skill_markdown)(agent_id, name)

    def tools(self, agent_id: str, user_id: str | None = None) -> list[Callable[..., str]]:
        """The tools of `make_tools`, as ordinary functions."""
        return [self.blocking(tool) for tool in make_tools(self.async_client, agent_id, user_id)]

    def blocking(self, function: Callable[P, Awaitable[T]]) -> Callable[P, T]:
        """An async function as one that runs on this client's loop, with the same name and signature."""

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return self._running_portal().call(functools.partial(function, *args, **kwargs))

        return call

    def blocking_context(self, context: AbstractAsyncContextManager[T]) -> AbstractContextManager[T]:
        """An async context manager as one that runs on this client's loop."""
        return self._running_portal().wrap_async_context_manager(context)

    def _running_portal(self) -> BlockingPortal:
        # Started at first use, so that a client made at import survives a web server's fork.
        with self._lock:
            if self._closed:
                raise RuntimeError("this SyncClient is closed")
            if self._loop is None:
                self._loop = _LoopThread(self.async_client)
            return self._loop.portal()


class _LoopThread(threading.Thread):
    """Keeps a client open on an event loop of its own. A daemon, so that an unclosed client lets Python exit.

    anyio's `start_blocking_portal` is a generator, whose clean-up hangs a forked process at exit.
    """

    def __init__(self, client: LearnerClient) -> None:
        super().__init__(target=anyio.run, args=(self._serve, client), name="afterwit", daemon=True)
        self._portal: Future[BlockingPortal] = Future()
        self.start()

    def portal(self) -> BlockingPortal:
        portal = self._portal.result()
        if not self.is_alive():
            raise RuntimeError("this SyncClient was used before a fork; make a new one in each process")
        return portal

    def stop(self) -> None:
        if self.is_alive() and not self._portal.exception():
            portal = self.portal()
            # Cancel what is left, or this would wait for a call that Ctrl-C abandoned.
            portal.call(portal.stop, True)
            self.join()

    async def _serve(self, client: LearnerClient) -> None:
        async with AsyncExitStack() as opened:
            try:
                if isinstance(client, AbstractAsyncContextManager):
                    await opened.enter_async_context(client)
            except Exception as error:
                self._portal.set_exception(error)
                return
            async with BlockingPortal() as portal:
                self._portal.set_result(portal)
                await portal.sleep_until_stopped()
