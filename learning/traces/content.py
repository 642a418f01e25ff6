"""Where each convention keeps what was said and what a tool did."""

import ast
from contextlib import suppress
from typing import Any

from afterwit.learning.run import as_json
from afterwit.learning.traces.messages import first, indexed, listed, text_of, tool_call
from afterwit.learning.traces.spans import Attributes, SentSpan
from afterwit.models import ToolCall

_INPUT = ("input.value", "traceloop.entity.input")
_OUTPUT = ("output.value", "traceloop.entity.output")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
_QUESTION_KEYS = ("prompt", "input", "question", "query", "task")
_ANSWER_KEYS = ("output", "answer", "result", "response", "raw")


def input_messages(span: SentSpan, attributes: Attributes) -> list[Any]:
    return (
        listed(as_json(first(attributes, "gen_ai.input.messages", "ai.prompt.messages")))
        or indexed(attributes, "llm.input_messages.")
        or indexed(attributes, "gen_ai.prompt.")
        or [
            {"role": _MESSAGE_EVENTS[name]} | _event_body(fields)
            for name, fields in span.events
            if name in _MESSAGE_EVENTS
        ]
        or _messages_in(first(attributes, "ai.prompt", "gen_ai.prompt", *_INPUT), _QUESTION_KEYS)
        or _crewai_task(attributes)
    )


def output_messages(span: SentSpan, attributes: Attributes) -> list[Any]:
    return (
        listed(as_json(attributes.get("gen_ai.output.messages")))
        or indexed(attributes, "llm.output_messages.")
        or indexed(attributes, "gen_ai.completion.")
        or [_event_body(fields) for name, fields in span.events if name == "gen_ai.choice"]
        or _vercel_response(attributes)
        # A graph's final state repeats the whole conversation.
        or _messages_in(first(attributes, "gen_ai.completion", *_OUTPUT), _ANSWER_KEYS)[-1:]
    )


def call_of(span: SentSpan, attributes: Attributes, error: str | None) -> ToolCall:
    name = first(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
    arguments = first(
        attributes,
        *("gen_ai.tool.call.arguments", "ai.toolCall.args", "ai.toolCall.input"),
        *("gcp.vertex.agent.tool_call_args", *_INPUT),
    )
    result = first(
        attributes,
        *("gen_ai.tool.call.result", "ai.toolCall.result", "ai.toolCall.output"),
        *("gcp.vertex.agent.tool_response", *_OUTPUT),
    )
    if error is None and (code := attributes.get("process.exit.code")) not in (None, 0, "0"):
        error = f"exit code {code}"
    name = text_of(name) or span.name.removeprefix("execute_tool ")
    return tool_call(name, _crewai_arguments(arguments) or arguments, result, error)


def _messages_in(value: Any, keys: tuple[str, ...]) -> list[Any]:
    """From a function's input or output, which may be anything."""
    match as_json(value):
        case {"raw": str(answer), "expected_output": _}:  # CrewAI's messages hold the agent's thoughts too.
            return [answer]
        case {"messages": list(messages)} | {"prompt": list(messages)}:
            return messages
        case dict(fields):
            return [fields[key] for key in keys if isinstance(fields.get(key), str)][:1]
        case list(items):
            return [item for item in items if isinstance(item, dict) and "role" in item]
        case str(text):
            return [text]
    return listed(text_of(value))


def _event_body(fields: Attributes) -> Attributes:
    body = as_json(first(fields, "gen_ai.event.content", "message"))
    return body if isinstance(body, dict) else {"content": body, **fields}


def _vercel_response(attributes: Attributes) -> list[Any]:
    text = first(attributes, "ai.response.text", "ai.response.object")
    calls = attributes.get("ai.response.toolCalls")
    return [{"content": text, "tool_calls": calls}] if text or calls else []


def _crewai_task(attributes: Attributes) -> list[Any]:
    """CrewAI states an agent's task only in its output."""
    match as_json(attributes.get("output.value")):
        case {"description": str(task), "expected_output": _}:
            return [task]
    return []


def _crewai_arguments(value: Any) -> Any:
    """CrewAI gives them as Python source, among the whole of the tool's definition."""
    match as_json(value):
        case {"tool_string": _, "calling": str(calling)}:
            source = calling.partition(" arguments=")[2]
            with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
                return text_of(ast.literal_eval(source))
            return source
    return None
