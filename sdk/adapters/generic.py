"""Learning for an agent on any framework: one `with` block around each turn."""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import anyio

from afterwit.adapters.turn import Turn, as_json, describe
from afterwit.models import EpisodeIn, FeedbackIn, Outcome, RecallRequest, Scope
from afterwit.models.loop import MAX_QUERY_CHARS
from afterwit.protocol import LearnerClient
from afterwit.sync import SyncClient
from afterwit.tools import Tool, make_tools

logger = logging.getLogger("afterwit")

_RECORD_SECONDS = 60.0
_RECORD_SECONDS_IF_INTERRUPTED = 3.0


class SelfLearning:
    """Recalls before each turn and records after it.

    With `fail_open`, a recall or a tool that fails is logged and the agent carries on without it.
    A failure to record is only ever logged.

    With `background`, a block ends without waiting for its record; `flush()` waits for those under way.
    """

    def __init__(
        self,
        client: LearnerClient,
        agent_id: str = "default",
        framework: str = "generic",
        fail_open: bool = True,
        *,
        background: bool = False,
    ) -> None:
        self.client = client
        self.agent_id = Scope(agent_id=agent_id).agent_id
        self.framework = framework
        self.fail_open = fail_open
        self.background = background
        self._uploads: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def turn(
        self, task: str, *, user_id: str | None = None, session_id: str | None = None
    ) -> AsyncIterator[Turn]:
        """An exception or a cancellation inside the block is recorded as a failure, then raised again."""
        turn = await self.begin(task, user_id=user_id, session_id=session_id)
        error: BaseException | None = None
        try:
            yield turn
        except BaseException as raised:
            turn.outcome, error = Outcome.failure, raised
            raise
        finally:
            if self.background:
                self.record_in_background(turn, error)
            else:
                await self._record(turn, error)

    async def begin(self, task: str, *, user_id: str | None = None, session_id: str | None = None) -> Turn:
        """The first half of `turn`, for a framework that has hooks and no block to wrap."""
        turn = Turn(user_id=user_id, session_id=session_id)
        turn.add_message("user", task)
        turn.task = turn.messages[0].content
        tools = make_tools(self.client, self.agent_id, user_id, turn.skills_loaded.append)
        turn.tools = [_failing_open(tool) if self.fail_open else tool for tool in tools]
        await self._recall(turn, turn.task)
        turn.started = time.monotonic()
        return turn

    def record_in_background(self, turn: Turn, error: BaseException | None = None) -> asyncio.Task[None]:
        """The second half of `turn`."""
        upload = asyncio.create_task(self._record(turn, error))
        self._uploads.add(upload)
        upload.add_done_callback(self._uploads.discard)
        return upload

    async def flush(self) -> None:
        """Wait for the turns that are being recorded in the background."""
        if self._uploads:
            await asyncio.wait(self._uploads)

    async def feedback(
        self, episode_id: str | None, score: float, comment: str | None = None, correction: str | None = None
    ) -> None:
        """Rate a turn from 0 to 1. A turn that could not be recorded has no id, and is skipped."""
        if episode_id is None:
            logger.warning("Afterwit skipped feedback on a turn that was not recorded")
            return
        await self.client.feedback(
            FeedbackIn(episode_id=episode_id, score=score, comment=comment, correction=correction)
        )

    async def _recall(self, turn: Turn, task: str) -> None:
        try:
            scope = Scope(agent_id=self.agent_id, user_id=turn.user_id)
            recalled = await self.client.recall(
                RecallRequest(scope=scope, query=task[:MAX_QUERY_CHARS], session_id=turn.session_id)
            )
        except Exception as error:
            if not self.fail_open:
                raise
            logger.warning("Afterwit could not recall; the turn runs without what was learned: %s", error)
        else:
            turn.instructions, turn.recall_id = recalled.instructions, recalled.recall_id

    async def _record(self, turn: Turn, error: BaseException | None) -> None:
        interrupted = not isinstance(error, Exception | None)
        try:
            episode = EpisodeIn(
                scope=Scope(agent_id=self.agent_id, user_id=turn.user_id),
                idempotency_key=turn.idempotency_key,
                session_id=turn.session_id,
                recall_id=turn.recall_id,
                task=turn.task,
                messages=turn.messages,
                tool_calls=turn.tool_calls,
                outcome=turn.outcome,
                verification=turn.verification,
                error=None if error is None else describe(error),
                duration_ms=round((time.monotonic() - turn.started) * 1000),
                framework=self.framework,
                skills_loaded=list(dict.fromkeys(turn.skills_loaded)),
                metadata={name: as_json(value) for name, value in turn.metadata.items()},
            )
            # Shielded so that a cancelled turn is recorded too, but briefly: its canceller is waiting.
            limit = _RECORD_SECONDS_IF_INTERRUPTED if interrupted else _RECORD_SECONDS
            with anyio.fail_after(limit, shield=True):
                turn.episode_id = (await self.client.record(episode)).episode_id
        except Exception as failure:
            logger.warning("Afterwit could not record the turn: %s", describe(failure))


class SyncSelfLearning:
    """`SelfLearning` for an agent that is not async. A turn's tools are ordinary functions."""

    def __init__(
        self,
        client: SyncClient,
        agent_id: str = "default",
        framework: str = "generic",
        fail_open: bool = True,
        *,
        background: bool = False,
    ) -> None:
        self.client = client
        self._learning = SelfLearning(
            client.async_client, agent_id, framework, fail_open, background=background
        )
        self.flush = client.blocking(self._learning.flush)
        self.feedback = client.blocking(self._learning.feedback)

    @contextmanager
    def turn(self, task: str, *, user_id: str | None = None, session_id: str | None = None) -> Iterator[Turn]:
        async_turn = self._learning.turn(task, user_id=user_id, session_id=session_id)
        with self.client.blocking_context(async_turn) as turn:
            turn.tools = [self.client.blocking(tool) for tool in turn.tools]
            yield turn


def _failing_open(tool: Tool) -> Tool:
    @functools.wraps(tool)
    async def call(*args: Any, **kwargs: Any) -> str:
        try:
            return await tool(*args, **kwargs)
        except Exception as error:
            logger.warning("Afterwit's %s tool failed: %s", tool.__name__, error)
            return f"{tool.__name__} is unavailable and did nothing. Carry on without it."

    return call
