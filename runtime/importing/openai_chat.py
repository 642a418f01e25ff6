"""Messages in OpenAI's Chat Completions format, as an episode's messages and tool calls."""

import json
from collections import defaultdict, deque
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError, model_validator

from afterwit.errors import describe_problems
from afterwit.models import Message, ToolCall
from afterwit.models.fields import Text, clean_text
from afterwit.runtime.importing.entries import LineError

_TEXT_FIELDS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MEDIA = ("image_url", "input_image", "input_audio", "file", "input_file")
_RESULT_ROLES = ("tool", "function")


class _Function(BaseModel):
    name: Text
    arguments: Any = None


class _Call(BaseModel):
    id: str | int | None = None
    function: _Function


class _ChatMessage(BaseModel):
    role: Annotated[str, StringConstraints(to_lower=True)]
    content: Any = None
    refusal: Text | None = None
    name: Text | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | int | None = None
    function_call: _Function | None = None
    """The older form of one tool call."""
    is_error: bool = False
    """Anthropic's mark on a result."""

    @model_validator(mode="after")
    def _refuse_other_formats(self) -> Self:
        if self.model_fields_set.isdisjoint({"content", "refusal", "tool_calls", "function_call"}):
            raise ValueError("has no `content`, so it is not in OpenAI's format")
        return self


_CONVERSATION = TypeAdapter(list[_ChatMessage])


def uses_chat_features(messages: Any) -> bool:
    """Whether reading these as an episode's plain messages would lose or misread something."""
    return isinstance(messages, list) and any(
        isinstance(message, dict)
        and (
            message.get("tool_calls")
            or message.get("function_call")
            or message.get("role") == "developer"
            or not isinstance(message.get("content"), str)
        )
        for message in messages
    )


def read_chat(raw_messages: Any, path: str) -> tuple[list[Message], list[ToolCall]]:
    try:
        chat = _CONVERSATION.validate_python(raw_messages)
    except ValidationError as error:
        problems = [{**problem, "loc": (path, *problem["loc"])} for problem in error.errors()]
        raise LineError(describe_problems(problems)) from None
    return _spoken(chat), _paired_calls(chat)


def _spoken(chat: list[_ChatMessage]) -> list[Message]:
    # "developer" is the newer name of "system", the one role that is never learned from.
    return [
        Message(role="system" if message.role == "developer" else message.role, content=text)
        for message in chat
        if message.role not in _RESULT_ROLES and (text := _text(message.content) or message.refusal)
    ]


def _paired_calls(chat: list[_ChatMessage]) -> list[ToolCall]:
    """Ids can repeat, so a result answers the first open call in the newest message that used its id."""
    calls: list[ToolCall] = []
    unanswered: dict[str | int | None, deque[ToolCall]] = {}
    for message in chat:
        requested: dict[str | int | None, deque[ToolCall]] = defaultdict(deque)
        for request in _requests(message):
            calls.append(_tool_call(request.function))
            requested[request.id].append(calls[-1])
        unanswered |= requested

        if message.role in _RESULT_ROLES:
            if waiting := unanswered.get(message.tool_call_id):
                call = waiting.popleft()
            else:
                calls.append(call := ToolCall(name=message.name or "unknown"))
            text = clean_text(_result(message.content))
            call.result, call.error = (None, text or "failed") if message.is_error else (text, None)
    return calls


def _requests(message: _ChatMessage) -> list[_Call]:
    return message.tool_calls or ([_Call(function=message.function_call)] if message.function_call else [])


def _tool_call(function: _Function) -> ToolCall:
    """Arguments are an object where they can be; a model's malformed ones stay text."""
    text = function.arguments if isinstance(function.arguments, str) else _json(function.arguments)
    try:
        return ToolCall(name=function.name, arguments=json.loads(text))
    except (ValueError, RecursionError):
        return ToolCall(name=function.name, arguments=text)


def _result(content: Any) -> str:
    """Some loggers keep a tool's result as the JSON value that it was."""
    match content:
        case None | str():
            return _text(content)
        case [{"type": "text"}, *_]:
            with suppress(LineError):
                return _text(content)
    return _json(content)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_part_text, content))
    return "" if content is None else _part_text(content)


def _part_text(part: Any) -> str:
    match part:
        case str():
            return part
        case {"type": str(kind)} if isinstance(text := part.get(_TEXT_FIELDS.get(kind)), str):
            return text
        case {"type": kind} if kind in _MEDIA:
            return f"[{kind}]"
    raise LineError(f"has content in neither OpenAI's nor Anthropic's format: {_json(part):.80}")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
