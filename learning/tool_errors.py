"""Pairs a tool's error with the later call that worked, and says what the fixes have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, dropwhile
from typing import Any

from afterwit.learning.run import as_json, error_of
from afterwit.models import ToolCall

_MAX_FAILURES = 20
_MAX_MESSAGE = 300
_MAX_NEW_VALUES = 50
_LOOKAHEAD = 30
_TOOL_NAME = re.compile(r"[\w.:/ -]{1,80}")
_FIELD_NAME = re.compile(r"[A-Za-z_-]{1,40}\d?")
_HEADING = re.compile(r".*:|(?:\S+: )?\d+ (?:\w+ )?errors?(?: \w+){0,2}\S*")
# What pydantic adds to each complaint: the rejected input, and a link.
_TRIMMINGS = re.compile(r" [\[(](?:type|input_value)=.*|^ *For further information .*", re.MULTILINE)
_SETTING = re.compile(r"[A-Za-z][A-Za-z/_-]{0,19}\d?|True|False")


@dataclass(frozen=True)
class Fix:
    """How the call that worked differed from the one that failed."""

    changed: tuple[str, ...]
    """Paths of the arguments that differ."""
    settings: tuple[tuple[str, str], ...] = ()
    """Changed arguments whose new value is a plain word, such as a unit or a format."""
    source: str | None = None
    """The tool whose result held the new value or, if nothing changed, that ran in between."""


@dataclass(frozen=True)
class FailedCall:
    call: ToolCall
    message: str
    fix: Fix | None

    @cached_property
    def fields(self) -> frozenset[str]:
        """The names of the call's arguments."""
        return frozenset(name for path, _ in _leaves(as_json(self.call.arguments), ()) for name in path)


def failed_calls(calls: Sequence[ToolCall]) -> list[FailedCall]:
    """The last occurrence of each error, since that is the one nearest to its fix."""
    errors = [error_of(call) for call in calls]
    last: dict[tuple[str, str], int] = {}
    for position, (call, error) in enumerate(zip(calls, errors, strict=True)):
        if (message := _message(error or "")) and _TOOL_NAME.fullmatch(call.name):
            last[call.name, message] = position
    failures = []
    for (name, message), position in list(last.items())[:_MAX_FAILURES]:
        nearby = range(max(0, position - _LOOKAHEAD), min(len(calls), position + _LOOKAHEAD))
        worked = [
            index for index in nearby if errors[index] is None and _TOOL_NAME.fullmatch(calls[index].name)
        ]
        retry = next((index for index in worked if index > position and calls[index].name == name), None)
        fix = None
        if retry is not None:
            before = [calls[index] for index in worked if index < position and calls[index].name != name]
            between = [calls[index] for index in worked if position < index < retry]
            fix = _compare(calls[position], calls[retry], before, between)
        failures.append(FailedCall(calls[position], message, fix))
    return failures


def advice(fixes: Sequence[Fix], *, settings_allowed: bool) -> str | None:
    """What most of the fixes did or, failing that, the two commonest ways; None if no two are alike."""
    if changed := _usual(fix.changed for fix in fixes):
        return _change(changed, fixes, settings_allowed)
    ways = [
        way for way, count in Counter(fix.changed for fix in fixes).most_common(2) if count > (len(fixes) > 1)
    ]
    return (
        "; or ".join(
            _change(way, [f for f in fixes if f.changed == way], settings_allowed and len(ways) == 1)
            for way in ways
        )
        or None
    )


def _change(changed: Sequence[str], fixes: Sequence[Fix], settings_allowed: bool) -> str:
    source = next(iter(_usual([fix.source] if fix.source else [] for fix in fixes)), None)
    if not changed:
        return f"calling `{source}` first" if source else "trying the same call again"
    settings = dict(set.intersection(*(set(fix.settings) for fix in fixes))) if settings_allowed else {}
    steps = [f"setting `{path}` to `{settings[path]}`" for path in changed if path in settings]
    if varying := [f"`{path}`" for path in changed if path not in settings][:3]:
        using = f", using what `{source}` returned" if source else ""
        steps.append(f"changing {' and '.join(varying)}{using}")
    return " and ".join(steps)


def _usual(choices: Iterable[Iterable[str]]) -> list[str]:
    sets = [set(choice) for choice in choices]
    counts = Counter(item for items in sets for item in items)
    return sorted(item for item, count in counts.items() if 2 * count > len(sets))


def _message(error: str) -> str:
    """The error's first line or, if that only heads a list, as much of the list as fits."""
    lines = [line for line in _TRIMMINGS.sub("", error.strip()).splitlines() if line.strip()]
    if lines and lines[0].startswith("Traceback"):
        last = max(at for at, line in enumerate(lines) if line.startswith("Traceback"))
        lines = list(dropwhile(lambda line: line[0].isspace(), lines[last + 1 :]))
    is_list = len(lines) > 1 and _HEADING.fullmatch(lines[0][:_MAX_MESSAGE].rstrip())
    parts = _entries(lines[1:_MAX_MESSAGE]) if is_list else lines[:1]
    messages = accumulate((part.strip() for part in parts), lambda so_far, part: f"{so_far}; {part}")
    return max((message for message in messages if len(message) <= _MAX_MESSAGE), key=len, default="")


def _entries(lines: list[str]) -> Iterator[str]:
    """A line of one word names the field that the next is about."""
    field = ""
    for line in lines:
        if " " in line.strip():
            yield field + line.strip().removeprefix("- ")
        field = "" if " " in line.strip() else f"{line.strip(' :')}: "


def _compare(failed: ToolCall, worked: ToolCall, before: list[ToolCall], between: list[ToolCall]) -> Fix:
    old, new = _values(failed.arguments), _values(worked.arguments)
    changed = sorted(path for path in old.keys() | new.keys() if old[path] != new[path])
    if not changed:
        return Fix((), source=next((call.name for call in reversed(between) if call.result), None))
    fresh = [value for path in changed for value in sorted({*new[path]} - {*old[path]}) if len(value) > 1]
    pattern = re.compile(
        "|".join(
            rf"(?<![\w.]){re.escape(value[:100])}(?:\.0+)?(?![\w.]\w)" for value in fresh[:_MAX_NEW_VALUES]
        )
    )
    sources = (
        call.name for call in reversed(before + between) if fresh and pattern.search(call.result or "")
    )
    return Fix(
        changed=tuple(changed),
        settings=tuple((p, new[p][0]) for p in changed if len(new[p]) == 1 and _SETTING.fullmatch(new[p][0])),
        source=next(sources, None),
    )


def _values(arguments: Any) -> defaultdict[str, list[str]]:
    values: defaultdict[str, list[str]] = defaultdict(list)
    for path, value in _leaves(as_json(arguments), ()):
        values[".".join(path) or "arguments"].append(value)
    return values


def _leaves(value: Any, path: tuple[str, ...], depth: int = 0) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and depth < 6:
        for key, item in value.items():
            # A key that is not a plain field name may be the user's data.
            yield from _leaves(item, (*path, key) if _FIELD_NAME.fullmatch(key) else path, depth + 1)
    elif isinstance(value, list) and depth < 6:
        for item in value[:50]:
            yield from _leaves(item, path, depth + 1)
    else:
        yield path, str(value)
