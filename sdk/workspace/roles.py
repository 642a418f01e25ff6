"""What a file's path says about it. Letter case says nothing."""

import re
from datetime import date
from typing import NamedTuple

from afterwit.models import FileRole

RECENT_DAYS = 14

_TASKS, _INDEX = "active-tasks.md", "memory.md"
_RULES = ("agents.md", "soul.md", "user.md", "tools.md", "identity.md", "heartbeat.md")
_PRIVATE = re.compile(r"(?:^|/)(?:memory/|(?:user|memory)\.[^/]*$)", re.IGNORECASE)
_DAILY_NOTE = re.compile(r"memory/(?:.*/)?(\d{4}-\d\d-\d\d)(?!\d)[^/]*", re.IGNORECASE)
_CORRECTIONS = re.compile(r"(?<![a-z])(?:corrections?|teachings?|lessons?|learnings?|fix(?:es)?)(?![a-z])")
_REFERENCE = re.compile(r"(?:^|/)(?:docs/|contracts/|readme)")


class Node(NamedTuple):
    type: str
    authority: float


NODES = {
    FileRole.anchor: Node("rule", 1.0),
    FileRole.pointer_index: Node("pointer", 1.0),
    FileRole.working_set: Node("task", 0.95),
    FileRole.correction_log: Node("rule", 0.85),
    FileRole.recent_memory: Node("event", 0.7),
    FileRole.reference: Node("file", 0.5),
    FileRole.note: Node("file", 0.4),
    FileRole.archived_memory: Node("event", 0.3),
}


def is_private(path: str) -> bool:
    """`USER.md`, `MEMORY.md`, copies such as `USER.old.md`, and `memory/`: what private chats write."""
    return bool(_PRIVATE.search(path))


def note_date(path: str) -> date | None:
    match = _DAILY_NOTE.fullmatch(path)
    try:
        return date.fromisoformat(match[1]) if match else None
    except ValueError:
        return None


def role_of(path: str, today: date) -> FileRole:
    name = path.lower()
    if name == _TASKS:
        return FileRole.working_set
    if name == _INDEX:
        return FileRole.pointer_index
    if name in _RULES:
        return FileRole.anchor
    if written := note_date(path):
        return FileRole.recent_memory if (today - written).days <= RECENT_DAYS else FileRole.archived_memory
    if _CORRECTIONS.search(name):
        return FileRole.correction_log
    return FileRole.reference if _REFERENCE.search(name) else FileRole.note


def boot_rank(path: str, today: date) -> int | None:
    """The file's place in the anchor layer, if it has one."""
    order = (_TASKS, today, _INDEX, *_RULES)
    key = note_date(path) or path.lower()
    return order.index(key) if key in order else None
