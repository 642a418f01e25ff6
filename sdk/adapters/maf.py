"""Learning for an agent on Microsoft Agent Framework. It needs the `maf` extra."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    ContextProvider,
    FunctionInvocationContext,
    FunctionMiddleware,
    Message,
    MiddlewareFailure,
    MiddlewareTermination,
    ResponseStream,
    SessionContext,
    SupportsAgentRun,
    tool,
)

from afterwit.adapters.generic import SelfLearning
from afterwit.adapters.turn import Turn, describe
from afterwit.models import Outcome, Verification
from afterwit.protocol import LearnerClient

logger = logging.getLogger("afterwit")

_MAX_RESULT_CHARS = 4000
_RETRY_SECONDS = 5.0


class SelfLearningProvider(ContextProvider):
    """Recalls before each run, and records it in the background. Await `flush()` before the program ends."""

    def __init__(
        self,
        client: LearnerClient,
        agent_id: str = "default",
        *,
        user_id: str | None = None,
        source_id: str = "afterwit",
        add_tools: bool = True,
        outcome_fn: Callable[[SessionContext], Outcome] | None = None,
        verify_fn: Callable[[SessionContext], Verification | None] | None = None,
        fail_open: bool = True,
    ) -> None:
        super().__init__(source_id)
        self.learning = SelfLearning(client, agent_id, "microsoft-agent-framework", fail_open)
        self.user_id = user_id
        self.add_tools = add_tools
        self.outcome_fn = outcome_fn
        self.verify_fn = verify_fn
        self._failing: set[_Run] = set()

    async def before_run(
        self,
        *,
        agent: SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        state: dict[str, Any],
    ) -> None:
        turn = await self.learning.begin(
            "\n".join(message.text for message in context.input_messages if message.text),
            user_id=session.state.get("afterwit_user_id")
            or session.state.get("myelinate_user_id")
            or self.user_id,
            session_id=context.session_id,
        )
        turn.task, turn.idempotency_key = None, f"maf:{uuid.uuid4().hex}"
        if turn.instructions:
            context.extend_instructions(self.source_id, turn.instructions)
        if turn.recall_id and self.add_tools:
            context.extend_tools(self.source_id, [tool(each) for each in turn.tools])
        state.pop("last_episode_id", None)  # Or feedback meant for this run would reach the one before.
        run = context.metadata[self.source_id] = _Run(self.learning, turn, context, state, self._failing)
        context.extend_middleware(self.source_id, [_WatchModel(run), _WatchTools(run)])

    async def after_run(
        self,
        *,
        agent: SupportsAgentRun,
        session: AgentSession,
        context: SessionContext,
        state: dict[str, Any],
    ) -> None:
        run: _Run = context.metadata[self.source_id]
        run.turn.outcome = Outcome.unknown if context.response else Outcome.failure
        try:
            if self.outcome_fn:
                run.turn.outcome = self.outcome_fn(context)
            if self.verify_fn:
                run.turn.verification = self.verify_fn(context)
        except Exception as error:
            logger.warning("Afterwit records the run without its verdict: %s", describe(error))
        run.record(context.response.messages if context.response else [])

    async def flush(self) -> None:
        """Wait until every run that has ended is recorded."""
        for run in list(self._failing):
            run.record_failure()
        await self.learning.flush()


class _Run:
    """The framework skips `after_run` when a run raises, so failures are seen from inside its calls."""

    def __init__(
        self,
        learning: SelfLearning,
        turn: Turn,
        context: SessionContext,
        state: dict[str, Any],
        failing: set["_Run"],
    ) -> None:
        self.turn = turn
        self.steps: Sequence[Message] = []
        """What the model and the tools have added so far."""
        self._learning = learning
        self._inputs = context.input_messages
        self._state = state
        self._failing = failing
        self._error: BaseException | None = None
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def watching_model(self) -> Iterator[None]:
        self._drop_pending_failure()
        try:
            yield
        except (StopAsyncIteration, MiddlewareTermination):
            raise
        except BaseException as error:
            self.fail(error)
            raise

    def fail(self, error: BaseException) -> None:
        """Recorded after a pause, since the agent's own middleware may yet retry the call."""
        self._drop_pending_failure()
        self._error = error
        self._timer = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.record_failure)
        self._failing.add(self)

    def record_failure(self) -> None:
        self.turn.outcome = Outcome.failure
        self.record(self.steps, self._error)

    def record(self, steps: Sequence[Message], error: BaseException | None = None) -> None:
        self._drop_pending_failure()
        _transcribe([*self._inputs, *steps], self.turn)
        self._learning.record_in_background(self.turn, error).add_done_callback(self._note_episode)

    def _drop_pending_failure(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._failing.discard(self)

    def _note_episode(self, _upload: object) -> None:
        if self.turn.episode_id:
            self._state["last_episode_id"] = self.turn.episode_id


class _WatchModel(ChatMiddleware):
    def __init__(self, run: _Run) -> None:
        self._run = run
        self._prompt_length: int | None = None

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        if self._prompt_length is None:
            self._prompt_length = len(context.messages)
        self._run.steps = context.messages[self._prompt_length :]
        with self._run.watching_model():
            await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_pull_context_manager(self._run.watching_model)


class _WatchTools(FunctionMiddleware):
    def __init__(self, run: _Run) -> None:
        self._run = run

    async def process(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            await call_next()
        except (asyncio.CancelledError, MiddlewareFailure) as error:  # Any other goes back to the model.
            self._run.fail(error)
            raise


def _transcribe(messages: Sequence[Message], turn: Turn) -> None:
    turn.messages, turn.tool_calls = [], []
    contents = [content for message in messages for content in message.contents]
    results = {content.call_id: content for content in contents if content.type == "function_result"}
    for message in messages:
        if message.text:
            turn.add_message(message.role, message.text)
    for call in contents:
        if call.type == "function_call" and call.name:
            ended = results.get(call.call_id)
            result, error = (ended.result, ended.exception) if ended else (None, None)
            turn.add_tool_call(call.name, call.parse_arguments(), result, error)
    for each in turn.tool_calls:
        each.result = each.result and each.result[:_MAX_RESULT_CHARS]
