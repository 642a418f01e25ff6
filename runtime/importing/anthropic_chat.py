"""Messages in Anthropic's format, restated in OpenAI's so that one reader pairs calls with results."""

from typing import Any

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_THOUGHTS = ("thinking", "redacted_thinking")
_MEDIA = ("image", "document", "container_upload")


def as_chat(messages: Any) -> Any:
    """Whatever is not in Anthropic's format passes unchanged."""
    if not isinstance(messages, list):
        return messages
    return [restated for message in messages for restated in _restate(message)]


def _restate(message: Any) -> list[Any]:
    if not isinstance(message, dict) or not isinstance(message.get("content"), list):
        return [message]
    parts, calls, results = [], [], []
    for block in message["content"]:
        match block:
            case {"type": kind} if kind in _CALLS:
                function = {"name": block.get("name"), "arguments": block.get("input")}
                calls.append({"id": block.get("id"), "function": function})
            case {"type": str(kind)} if kind.endswith("tool_result"):
                results.append(_result(block))
            case {"type": kind} if kind in _THOUGHTS:
                pass
            case _:
                parts.append(_part(block))
    return [message | {"content": parts} | ({"tool_calls": calls} if calls else {}), *results]


def _result(block: dict[str, Any]) -> dict[str, Any]:
    content = block.get("content")
    return {
        "role": "tool",
        "tool_call_id": block.get("tool_use_id"),
        "content": [_part(part) for part in content] or None if isinstance(content, list) else content,
        "is_error": bool(block.get("is_error")),
    }


def _part(block: Any) -> Any:
    match block:
        case {"type": kind} if kind in _MEDIA:
            return {"type": "text", "text": f"[{kind}]"}
    return block
