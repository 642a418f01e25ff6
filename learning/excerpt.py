"""Shortens a run for a model to read, around its errors and corrections."""

import json
import re
from collections.abc import Sequence
from typing import Any

from afterwit.learning.run import Run, error_of, is_user
from afterwit.learning.scanner import scan
from afterwit.models import Message, ToolCall

GAP = " […] "
_MAX_ITEMS = 2000
_TROUBLE = re.compile(
    r"error|exception|traceback|fail(?:ed|ure)|denied|refused|invalid|incorrect|wrong|not found|timed out",
    re.IGNORECASE,
)
_ERROR, _FIX_OR_CORRECTION, _USER, _REST = range(4)

Item = dict[str, Any]


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the start, the end, and the first places in between that speak of trouble."""
    if len(text) <= limit:
        return text
    width = max(0, limit // 5 - len(GAP))
    middle: list[str] = []
    position = width
    while len(middle) < 3 and (trouble := _TROUBLE.search(text, position, len(text) - width)):
        start = max(position, trouble.start() - width // 3)
        middle.append(text[start : start + width])
        position = start + max(width, 1)
    edge = max(0, (limit - sum(map(len, middle)) - len(GAP) * (len(middle) + 1)) // 2)
    return GAP.join((text[:edge], *middle, text[len(text) - edge :]))[:limit]


def excerpt(run: Run, budget: int) -> dict[str, list[Item]]:
    """The run's messages and tool calls in about `budget` characters. A call stays with its result."""
    messages, calls = run.dialogue, run.tool_calls
    ranks = [*_message_ranks(messages), *_call_ranks(calls)]
    parts: list[Message | ToolCall] = [*messages, *calls]
    fits = len(parts) <= _MAX_ITEMS and sum(_size(_item(part, 2 * budget)) for part in parts) <= budget
    kept: dict[int, Item] = {}
    left = budget
    # Within a rank the latest goes first, since a run is judged by how it ended.
    for position in sorted(range(len(parts)), key=lambda at: (ranks[at], -at))[:_MAX_ITEMS]:
        limit = 2 * budget if fits else budget // (4 if ranks[position] <= _USER else 12)
        if (size := _size(item := _item(parts[position], limit))) <= left:
            kept[position], left = item, left - size
    return {
        "messages": _with_gaps([kept.get(at) for at in range(len(messages))]),
        "tool_calls": _with_gaps([kept.get(at) for at in range(len(messages), len(parts))]),
    }


def _size(item: Item) -> int:
    """With room for a gap beside it."""
    return len(json.dumps([item, {"left_out": 1000}], ensure_ascii=False))


def _message_ranks(messages: Sequence[Message]) -> list[int]:
    ranks = [_USER if is_user(message) else _REST for message in messages]
    for at, message in enumerate(messages):
        reaction = scan(messages[max(0, at - 1) : at + 1])
        if reaction.objected or reaction.corrections:
            ranks[at - 1 : at + 1] = [_FIX_OR_CORRECTION] * 2
        elif _TROUBLE.search(message.content) or at == len(messages) - 1:
            ranks[at] = _FIX_OR_CORRECTION
    return ranks


def _call_ranks(calls: Sequence[ToolCall]) -> list[int]:
    ranks, failing = [], set()
    for call in calls:
        if error_of(call) is not None:
            ranks.append(_ERROR)
            failing.add(call.name)
        else:
            is_telling = call.name in failing or _TROUBLE.search(call.result or "")
            ranks.append(_FIX_OR_CORRECTION if is_telling else _REST)
            failing.discard(call.name)
    return ranks


def _item(part: Message | ToolCall, limit: int) -> Item:
    if isinstance(part, Message):
        return {"user" if is_user(part) else "agent": clip(part.content, limit)}
    arguments = (
        json.dumps(part.arguments, ensure_ascii=False) if isinstance(part.arguments, dict) else part.arguments
    )
    fields = {"arguments": arguments, "result": part.result, "error": part.error}
    return {"tool": part.name[:80]} | {name: clip(text, limit // 2) for name, text in fields.items() if text}


def _with_gaps(items: Sequence[Item | None]) -> list[Item]:
    shown: list[Item] = []
    for item in items:
        if item:
            shown.append(item)
        elif shown and "left_out" in shown[-1]:
            shown[-1]["left_out"] += 1
        else:
            shown.append({"left_out": 1})
    return shown
