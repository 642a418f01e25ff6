"""Claude Code transcripts. A turn, from one prompt to the next, is one run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from afterwit.models import EpisodeIn, Message, ToolCall
from afterwit.models.fields import Timestamp
from afterwit.runtime.importing.anthropic_chat import as_chat
from afterwit.runtime.importing.entries import Entry, LineError, Run, attempt, import_key
from afterwit.runtime.importing.last_turn import ABANDONED_AFTER, postponed, silence_since
from afterwit.runtime.importing.lines import MAX_LINE_CHARS, JsonLine
from afterwit.runtime.importing.openai_chat import read_chat
from afterwit.runtime.importing.source import Options, Source

SETTLING_TIME = timedelta(minutes=10)
"""How long a last reply must stand, where the transcript does not say that it ends the turn."""

_INJECTED_TAGS = (
    *("system-reminder", "task-notification", "user-prompt-submit-hook", "command-message"),
    *("ide_", "local-command-", "bash-(?:input|stdout|stderr)"),
)
# The search for a tag's end stops at the next of its family, so that unclosed ones take linear time.
_INJECTED = re.compile(rf"<({'|'.join(_INJECTED_TAGS)})(\w*)>(?:(?!<\1\w*>).)*?</\1\2>", re.DOTALL)
_COMMAND_TAG = re.compile(r"</?command-(?:name|args)>\s*(?:<command-args>)?")
_INTERRUPTION = "[Request interrupted by user"
_END_MARKS = ("stop_hook_summary", "turn_duration")


class _Said(BaseModel):
    role: Literal["user", "assistant"]
    content: str | list[Any]
    model: str | None = None
    stop_reason: str | None = None


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    uuid: str
    session_id: str
    timestamp: Timestamp
    message: _Said
    is_api_error_message: bool = False


@dataclass
class _Turn:
    line: int
    prompt: _Record
    last: _Record
    chat: list[Any] = field(default_factory=list)
    size: int = 0
    error: str | None = None
    has_ended: bool = False

    def add(self, record: _Record, chat: list[Any]) -> None:
        self.last, self.error = record, None
        self.has_ended = record.message.stop_reason == "end_turn"
        self.size += len(str(chat))
        if self.size <= MAX_LINE_CHARS:
            self.chat += chat

    @property
    def is_over(self) -> bool:
        """Asked of a transcript's last turn. A stored run never changes, so half a turn must not be stored."""
        said = self.chat[-1]
        has_replied = said["role"] == "assistant" and bool(said["content"]) and "tool_calls" not in said
        silence = silence_since(self.last.timestamp)
        return self.has_ended or silence > (SETTLING_TIME if has_replied else ABANDONED_AFTER)

    @property
    def was_answered(self) -> bool:
        return bool(self.error) or self.last is not self.prompt


class _Transcript:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._turn: _Turn | None = None

    def take(self, line: JsonLine) -> Iterator[Entry]:
        match line.value:
            case {"isSidechain": True} | {"isMeta": True} | {"isCompactSummary": True}:
                pass
            case {"type": "user" | "assistant"}:
                yield from self._take_message(line.number, _Record.model_validate(line.value))
            case {"type": "system", "subtype": mark} if self._turn and mark in _END_MARKS:
                self._turn.has_ended = True

    def finish(self) -> Iterator[Entry]:
        if self._turn and self._turn.was_answered and not self._turn.is_over:
            yield postponed(self._turn.line)
        else:
            yield from self._close()

    def _take_message(self, number: int, record: _Record) -> Iterator[Entry]:
        chat = as_chat([record.message.model_dump(include={"role", "content"})])
        spoken, _ = read_chat(chat[:1], "message")
        text = _own_words(spoken[0]) if spoken else ""
        has_results = len(chat) > 1
        if text.startswith(_INTERRUPTION) or record.is_api_error_message:
            if self._turn:
                self._turn.add(record, chat[1:])
                self._turn.has_ended = True
                self._turn.error = text if record.is_api_error_message else None
            return
        if record.message.role == "user" and text and not has_results:
            yield from self._close()
            self._turn = _Turn(number, record, record)
        is_blank = record.message.role == "user" and not text and not has_results
        if self._turn and not is_blank and record.message.model != "<synthetic>":
            self._turn.add(record, [chat[0] | {"content": text}, *chat[1:]])

    def _close(self) -> Iterator[Entry]:
        turn, self._turn = self._turn, None
        if turn and turn.was_answered:
            yield from attempt(turn.line, lambda: [Run(turn.line, _episode(turn, self._options))])


def recognise(source: Source) -> bool:
    return any(map(_is_record, source.sample))


def read(source: Source) -> Iterator[Entry]:
    transcript = _Transcript(source.options)
    yield from source.each(transcript.take)
    yield from transcript.finish()


def _is_record(value: Any) -> bool:
    match value:
        case {"sessionId": _, "parentUuid": _} | {"type": "summary", "leafUuid": _}:
            return True
        case {"type": "file-history-snapshot" | "queue-operation"}:
            return True
    return False


def _episode(turn: _Turn, options: Options) -> EpisodeIn:
    if turn.size > MAX_LINE_CHARS:
        raise LineError(f"starts a turn of more than {MAX_LINE_CHARS:,} characters")
    messages, calls = read_chat(turn.chat, "message")
    prompt = turn.prompt
    return EpisodeIn(
        scope=options.scope(),
        # A resumed session copies earlier records, ids and all, into a new file.
        idempotency_key=import_key(options.agent_id, "claude-code", prompt.uuid),
        session_id=prompt.session_id,
        task=messages[0].content,
        messages=messages,
        tool_calls=[_without_injections(call) for call in calls],
        error=turn.error,
        duration_ms=max(0, (turn.last.timestamp - prompt.timestamp) // timedelta(milliseconds=1)),
        framework="claude-code",
        occurred_at=prompt.timestamp,
    )


def _own_words(message: Message) -> str:
    if message.role == "assistant":
        return message.content.strip()
    return _COMMAND_TAG.sub(" ", _INJECTED.sub("", message.content)).strip()


def _without_injections(call: ToolCall) -> ToolCall:
    call.result = call.result and _INJECTED.sub("", call.result).rstrip()
    if call.error:
        error = _INJECTED.sub("", call.error).strip()
        call.error = error.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    return call
