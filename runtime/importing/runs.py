"""Files in which each record is a whole run: an episode or a conversation."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from afterwit.errors import describe_problems
from afterwit.models import EpisodeIn
from afterwit.runtime.importing import fields
from afterwit.runtime.importing.anthropic_chat import as_chat
from afterwit.runtime.importing.entries import Entry, LineError, Run, import_key
from afterwit.runtime.importing.openai_chat import read_chat, uses_chat_features
from afterwit.runtime.importing.source import Options, Source


@dataclass(frozen=True)
class Line:
    record: dict[str, Any]
    messages_path: str | None
    messages_were_named: bool


def _read_episode(line: Line) -> EpisodeIn | None:
    known = {name: value for name, value in line.record.items() if name in EpisodeIn.model_fields}
    known.pop("occurred_at", None)  # Read later, in any spelling.
    is_conversation = line.messages_were_named or line.messages_path not in (None, "messages")
    if is_conversation or known.keys() <= {"messages"}:
        return None
    if uses_chat_features(known.get("messages")):
        known["messages"], tool_calls = read_chat(as_chat(known["messages"]), "messages")
        known["tool_calls"] = known.get("tool_calls") or tool_calls
    try:
        return EpisodeIn.model_validate(known)
    except ValidationError as error:
        advice = " (to read only its conversation, pass --messages-field messages)"
        problems = describe_problems(error.errors())
        raise LineError(f"is not a valid episode: {problems}{advice if line.messages_path else ''}") from None


def _read_conversation(line: Line) -> EpisodeIn | None:
    if line.messages_path is None:
        return None
    messages, tool_calls = read_chat(
        as_chat(fields.require(line.record, line.messages_path)), line.messages_path
    )
    return EpisodeIn(messages=messages, tool_calls=tool_calls)


READERS: dict[str, Callable[[Line], EpisodeIn | None]] = {
    "an episode": _read_episode,
    "a conversation": _read_conversation,
}
"""Tried in order. A reader returns None for a line of another kind, and raises for a bad one of its own."""


def recognise(source: Source) -> bool:
    return bool(source.options.names.messages) or any(map(_looks_like_a_run, source.sample))


def read(source: Source) -> Iterator[Entry]:
    return source.each(lambda line: [Run(line.number, to_episode(line.value, source.options))])


def _looks_like_a_run(value: Any) -> bool:
    if not isinstance(value, dict):
        return fields.is_message_list(value)
    return bool(value.keys() & {"messages", "task", "tool_calls"} or fields.message_paths(value))


def to_episode(value: Any, options: Options) -> EpisodeIn:
    agent_id, names = options.agent_id, options.names
    record = _as_record(value)
    line = Line(record, fields.messages_path(record, names.messages), bool(names.messages))
    episode = next(filter(None, (reader(line) for reader in READERS.values())), None)
    if episode is None or not _holds_a_run(episode):
        if line.messages_path:
            raise LineError(f"has nothing to learn from in `{line.messages_path}`")
        raise LineError(f"is neither {' nor '.join(READERS)}; {fields.describe_fields(record)}")
    episode.scope = options.scope(fields.read_user(record, names.user))
    time_path = fields.time_path(record, names.time)
    episode.occurred_at = fields.read_moment(record, time_path, options.date_orders)
    episode.outcome = fields.read_outcome(record, names.reward) or episode.outcome
    if episode.occurred_at and time_path in record:
        # So that the run has one key, however its time is spelled.
        record = record | {time_path: episode.occurred_at.timestamp()}
    episode.idempotency_key = episode.idempotency_key or _key(agent_id, line.messages_path, record)
    return episode


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if fields.is_message_list(value):
        return {"messages": value}
    raise LineError("is not a JSON object")


def _holds_a_run(episode: EpisodeIn) -> bool:
    """A task alone is not enough: many other kinds of record have a field of that name."""
    spoke = any(message.role != "system" and message.content.strip() for message in episode.messages)
    has_result = bool(episode.error) or "outcome" in episode.model_fields_set
    return bool(spoke or episode.tool_calls or episode.verification or (episode.task and has_result))


def _key(agent_id: str, messages_path: str | None, record: dict[str, Any]) -> str:
    """From the line's content, not its place or spelling, so a grown or re-saved file adds only new runs.

    Two identical lines are therefore one run: a copy must not count as a second piece of evidence.
    """
    record = json.loads(json.dumps(record), parse_float=_whole_if_it_is)
    return import_key(agent_id, messages_path, record)


def _whole_if_it_is(text: str) -> float:
    """JavaScript and jq save 1.0 as 1."""
    number = float(text)
    return int(number) if number.is_integer() else number
