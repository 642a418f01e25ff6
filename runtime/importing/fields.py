"""Where a line keeps its messages, reward, user and time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from afterwit.models import Outcome
from afterwit.runtime.importing.entries import LineError
from afterwit.runtime.importing.times import DateOrder, read_time

_ABSENT = object()
# Read without being asked for, since a run that loses its user teaches everyone.
_USER_FIELDS = ("scope.user_id", "user_id", "userId", "user.id", "user", "metadata.user_id")
_TIME_FIELDS = ("occurred_at", "created_at", "createdAt", "created", "timestamp")


@dataclass(frozen=True)
class FieldNames:
    """Dotted paths that the user named. Each is looked for if None, and must be on every line if not."""

    messages: str | None = None
    reward: str | None = None
    user: str | None = None
    time: str | None = None
    content: str | None = None
    """The column of a table that holds the memories."""


def messages_path(record: dict[str, Any], named: str | None) -> str | None:
    """The named field, else the one outermost field that holds a list of messages."""
    if named:
        return named
    found = message_paths(record)
    if len(found) > 1:
        raise LineError(f"has messages in {listed(found)}; choose one with --messages-field")
    return next(iter(found), None)


def message_paths(record: dict[str, Any]) -> list[str]:
    level: list[tuple[tuple[str, ...], Any]] = [
        ((name,), value) for name, value in record.items() if name != "metadata"
    ]
    while level:
        if found := [".".join(path) for path, value in level if is_message_list(value)]:
            return found
        objects = [(path, value) for path, value in level if isinstance(value, dict)]
        level = [((*path, name), item) for path, value in objects for name, item in value.items()]
    return []


def is_message_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) and "role" in item for item in value)


def read_outcome(record: dict[str, Any], named: str | None) -> Outcome | None:
    reward = require(record, named) if named else record.get("reward")
    if reward is None:
        return None
    if not isinstance(reward, int | float) or not 0 <= reward <= 1:
        expected = "true, false or a number from 0 to 1"
        raise LineError(f"`{named or 'reward'}` is {json.dumps(reward):.40}, but a reward is {expected}")
    return outcome_of(reward)


def outcome_of(reward: float) -> Outcome:
    return {0.0: Outcome.failure, 1.0: Outcome.success}.get(reward, Outcome.partial)


def read_user(record: dict[str, Any], named: str | None) -> str | None:
    path = named or _first_present(record, _USER_FIELDS)
    user = require(record, path) if path else None
    if isinstance(user, bool) or not isinstance(user, str | int | None):
        raise LineError(f"`{path}` is not a user's id; name the field that is with --user-field")
    return None if user is None else str(user)


def time_path(record: dict[str, Any], named: str | None) -> str | None:
    return named or _first_present(record, _TIME_FIELDS)


def read_moment(record: dict[str, Any], path: str | None, orders: frozenset[DateOrder]) -> datetime | None:
    value = require(record, path) if path else None
    try:
        return None if value in (None, "") else read_time(str(value), orders)
    except LineError as error:
        raise LineError(f"`{path}`: {error}") from None


def _first_present(record: dict[str, Any], paths: Iterable[str]) -> str | None:
    return next((path for path in paths if _find(record, path) not in (None, "", _ABSENT)), None)


def require(record: dict[str, Any], path: str) -> Any:
    value = _find(record, path)
    if value is _ABSENT:
        raise LineError(f"has no field `{path}`; {describe_fields(record)}")
    return value


def describe_fields(record: dict[str, Any]) -> str:
    return f"its fields are {listed(list(record)):.200}" if record else "it is empty"


def _find(value: Any, path: str) -> Any:
    """Follow a dotted path through objects and lists. A field's own name may hold dots too."""
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return _ABSENT
    if path in value:
        return value[path]
    inner = (
        _find(item, path[len(name) + 1 :]) for name, item in value.items() if path.startswith(f"{name}.")
    )
    return next((found for found in inner if found is not _ABSENT), _ABSENT)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
