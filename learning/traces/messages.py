"""Reads a conversation in any of the shapes in which instrumentations write one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from afterwit.learning.run import as_json, is_assistant, is_user
from afterwit.models import Message, ToolCall

_TEXT_PARTS = (None, "text", "input_text", "output_text")
_CALL_PARTS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULT_PARTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_WRAPPERS = ("message", "message_content", "tool_call", "function", "kwargs", "data")
_MAX_KEY_PARTS = 8


@dataclass
class Conversation:
    dialogue: list[Message] = field(default_factory=list)
    """What the user and the agent said: no system prompt, reasoning or media."""
    calls: dict[str, ToolCall] = field(default_factory=dict)
    """Those since the user last spoke, by call id."""

    def read(self, messages: Iterable[Any], default_role: str) -> list[Message]:
        """Gives the dialogue that these messages add."""
        known = len(self.dialogue)
        for message in messages:
            self._read_message(_unwrapped(message, "content"), default_role)
        return self.dialogue[known:]

    def _read_message(self, message: Mapping[str, Any], default_role: str) -> None:
        role = text_of(first(message, "role", "type")) or default_role
        content = first(message, "parts", "contents", "content")
        if role in (*_CALL_PARTS, *_RESULT_PARTS):
            parts = [message]
        elif role == "tool" and (call_id := first(message, "tool_call_id", "id")):
            parts = [{"type": "tool_result", "id": call_id, "result": content}]
        else:
            parts = [_unwrapped(part, "text") for part in _parts(content)]
        texts = (text_of(first(part, "text", "content")) for part in parts if part.get("type") in _TEXT_PARTS)
        said = Message(role=role, content="\n".join(filter(None, texts)).strip())
        if said.content and is_user(said):
            self.dialogue.append(Message(role="user", content=said.content))
            self.calls.clear()
        elif said.content and is_assistant(said):
            self.dialogue.append(Message(role="assistant", content=said.content))
        for part in parts:
            if part.get("type") in _CALL_PARTS:
                self._read_call(part)
            elif part.get("type") in _RESULT_PARTS:
                self._read_result(part)
        for call in listed(as_json(message.get("tool_calls"))):
            self._read_call(_unwrapped(call, "name"))

    def _read_call(self, part: Mapping[str, Any]) -> None:
        if name := text_of(first(part, "name", "toolName")):
            arguments = first(part, "arguments", "args", "input")
            self.calls[_call_id(part) or str(len(self.calls))] = tool_call(name, arguments)

    def _read_result(self, part: Mapping[str, Any]) -> None:
        if call := self.calls.get(_call_id(part) or ""):
            result = result_text(first(part, "response", "result", "output", "content"))
            answered = ToolCall(name=call.name, result=result)
            call.result = answered.result
            call.error = answered.result if part.get("is_error") else None


def since_last_turn(dialogue: list[Message]) -> list[Message]:
    """This turn, and the one that it answers. An older objection would count again in every later run."""
    starts = [at for at, (a, b) in enumerate(pairwise(dialogue), 1) if is_assistant(a) and is_user(b)]
    return dialogue[starts[-2] :] if len(starts) > 1 else dialogue


def tool_call(name: str, arguments: Any, result: Any = None, error: str | None = None) -> ToolCall:
    parsed, rest = as_json(arguments), {"name": name, "result": result_text(result), "error": error}
    try:
        return ToolCall.model_validate({"arguments": parsed, **rest})
    except ValidationError:  # Not an object, or one that JSON cannot hold.
        return ToolCall.model_validate({"arguments": text_of(arguments), **rest})


def result_text(result: Any) -> str | None:
    """A result that is only text, however it was encoded, comes back as that text."""
    match as_json(result):
        case str(text) | [{"type": "text", "text": str(text)}] | {"type": "text", "value": str(text)}:
            return text
        case {"content": [{"type": "text", "text": str(text)}], **rest}:
            return f"Error: {text}" if rest.get("isError") else text
    return text_of(result)


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """The list that was flattened into `prefix.0.role`, `prefix.0.content` and so on."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            *path, leaf = key.removeprefix(prefix).split(".", _MAX_KEY_PARTS)
            node = tree
            for step in path:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node.setdefault(leaf, value)
    return _in_order(tree)


def listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return _in_order(value) or [value]
    return value if isinstance(value, list) else [] if value is None else [value]


def first(values: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if (value := values.get(name)) not in (None, ""):
            return value
    return None


def text_of(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _in_order(tree: dict[str, Any]) -> list[Any]:
    return [tree[key] for key in sorted(filter(str.isdecimal, tree), key=lambda key: (len(key), key))]


def _parts(content: Any) -> list[Any]:
    match as_json(content):
        case [{"type": str()} | {"text": str()}, *_] as parts:
            return list(parts)
    return listed(content)


def _unwrapped(value: Any, bare: str) -> Mapping[str, Any]:
    """An object with its wrappers' fields drawn up into it; any other value as the field `bare`."""
    match value:
        case dict():
            for wrapper in _WRAPPERS:
                if isinstance(inner := value.get(wrapper), dict):
                    value = value | inner
            return dict(value)
        case [str(role), content]:
            return {"role": role, bare: content}
    return {bare: value}


def _call_id(part: Mapping[str, Any]) -> str | None:
    return text_of(first(part, "call_id", "toolCallId", "tool_use_id", "id"))
