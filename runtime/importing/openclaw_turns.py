"""The entries of one OpenClaw session, as one episode a turn. Users, sessions and keys are named as the plugin does."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from afterwit.errors import describe_problems
from afterwit.models import EpisodeIn, Message, Outcome, Scope, ToolCall
from afterwit.models.fields import Text, Timestamp
from afterwit.runtime.importing.entries import BadLine, Entry, Remark, Run, attempt
from afterwit.runtime.importing.last_turn import ABANDONED_AFTER, postponed, silence_since
from afterwit.runtime.importing.lines import JsonLine
from afterwit.runtime.importing.source import Options

# Plugins that put recalled text before the user's words have left it in older logs.
_RECALLED = re.compile(r"\A\s*<learned-context>.*?</learned-context>\s*", re.DOTALL)


@dataclass(frozen=True)
class Session:
    key: str
    channel: str | None = None


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Part(_Record):
    type: str
    text: Text = ""
    id: str | None = None
    name: str = "unknown"
    arguments: Any = None


class _Transport(_Record):
    channel: str | None = None


class _Origin(_Record):
    run_id: str | None = None
    sender_id: str | None = None
    steer_target_run_id: str | None = None
    transport: _Transport = Field(default_factory=_Transport)


class _Message(_Record):
    role: str
    content: Text | list[_Part] = ""
    stop_reason: str | None = None
    error_message: str | None = None
    tool_call_id: str | None = None
    is_error: bool = False
    origin: _Origin = Field(default_factory=_Origin, alias="__openclaw")

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if part.type == "text")

    @property
    def calls(self) -> list[_Part]:
        return [] if isinstance(self.content, str) else [p for p in self.content if p.type == "toolCall"]


class _Logged(_Record):
    id: str | None = None
    timestamp: Timestamp
    message: _Message


@dataclass(frozen=True)
class _Turn:
    line: int
    request: _Logged
    responses: list[_Logged]

    @property
    def replies(self) -> list[_Message]:
        return [logged.message for logged in self.responses if logged.message.role == "assistant"]


def read_turns(lines: Iterable[JsonLine | BadLine], session: Session, options: Options) -> Iterator[Entry]:
    for turn in _turns(lines):
        if not isinstance(turn, _Turn):
            yield turn
        elif turn.replies:
            yield from attempt(turn.line, partial(_run, turn, session, options))


def _turns(lines: Iterable[JsonLine | BadLine]) -> Iterator[_Turn | BadLine | Remark]:
    turn = None
    for line in lines:
        if isinstance(line, BadLine):
            yield line
        elif isinstance(logged := _logged(line), BadLine):
            yield logged
        elif logged is None or logged.message.origin.steer_target_run_id:
            continue
        elif logged.message.role == "user":
            if turn:
                yield turn
            turn = _Turn(line.number, logged, [])
        elif turn:
            turn.responses.append(logged)
    if turn and turn.replies:
        is_over = not turn.replies[-1].calls or silence_since(turn.responses[-1].timestamp) > ABANDONED_AFTER
        yield turn if is_over else postponed(turn.line)


def _logged(line: JsonLine) -> _Logged | BadLine | None:
    match line.value:
        case {"type": "message", "message": {"role": "user" | "assistant" | "toolResult"}}:
            try:
                return _Logged.model_validate(line.value)
            except ValidationError as error:
                return BadLine(line.number, describe_problems(error.errors()))
    return None


def _run(turn: _Turn, session: Session, options: Options) -> list[Run]:
    return [Run(turn.line, _episode(turn, session, options))]


def _episode(turn: _Turn, session: Session, options: Options) -> EpisodeIn:
    origin, last = turn.request.message.origin, turn.replies[-1]
    channel = origin.transport.channel or session.channel or "unknown"
    sender = origin.sender_id and f"{channel}:{origin.sender_id}"
    task = _RECALLED.sub("", turn.request.message.text)
    failed = last.stop_reason in ("error", "aborted")
    replies = [Message(role="assistant", content=reply.text) for reply in turn.replies if reply.text]
    return EpisodeIn(
        scope=Scope(agent_id=options.agent_id, user_id=sender or options.user_id or f"session:{session.key}"),
        idempotency_key=f"openclaw:{last.origin.run_id or _fingerprint(turn.request)}",
        session_id=f"{session.key}#{sender}" if sender else session.key,
        task=task,
        messages=[Message(role="user", content=task), *replies],
        tool_calls=_tool_calls(turn),
        outcome=Outcome.failure if failed else Outcome.unknown,
        error=(last.error_message or "The run was stopped.") if failed else None,
        duration_ms=max(
            0, round((turn.responses[-1].timestamp - turn.request.timestamp).total_seconds() * 1000)
        ),
        framework="openclaw",
        occurred_at=turn.request.timestamp,
    )


def _fingerprint(request: _Logged) -> str:
    """Leaves out the session, since a fork copies its parent's entries."""
    return hashlib.sha256(f"{request.id} {request.timestamp.isoformat()}".encode()).hexdigest()


def _tool_calls(turn: _Turn) -> list[ToolCall]:
    calls: list[ToolCall] = []
    unanswered: dict[str | None, ToolCall] = {}
    for message in (logged.message for logged in turn.responses):
        for part in message.calls:
            calls.append(ToolCall(name=part.name, arguments=part.arguments))
            unanswered[part.id] = calls[-1]
        if message.role == "toolResult" and (call := unanswered.pop(message.tool_call_id, None)):
            call.result, call.error = (None, message.text) if message.is_error else (message.text, None)
    return calls
