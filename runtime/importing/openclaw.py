"""OpenClaw's conversation logs: its SQLite history, its JSONL sessions and its trajectory exports."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import zstandard

from afterwit.runtime.importing.entries import BadLine, Entry, FileError
from afterwit.runtime.importing.lines import MAX_LINE_CHARS, JsonLine, read_json_lines
from afterwit.runtime.importing.openclaw_turns import Session, read_turns
from afterwit.runtime.importing.source import Source

Lines = Iterator[JsonLine | BadLine]

_SQLITE = "SQLite format 3\0"
_ZSTD = zstandard.FRAME_HEADER.decode(errors="surrogateescape")
_TRAJECTORY = "openclaw-trajectory"


def recognise(source: Source) -> bool:
    try:
        if source.head.startswith(_SQLITE):
            with _connect(source) as database:
                return bool(database.execute("PRAGMA table_info(transcript_events)").fetchone())
        first = next(_lines(source), None)
    except (sqlite3.Error, zstandard.ZstdError):
        return False
    match first:
        case JsonLine(value={"type": "session", "id": str()}):
            return True
        case JsonLine(value={"traceSchema": schema}):
            return bool(schema == _TRAJECTORY)
    return False


def read(source: Source) -> Iterator[Entry]:
    try:
        yield from _read_database(source) if source.head.startswith(_SQLITE) else _read_file(source)
    except (sqlite3.Error, zstandard.ZstdError) as error:
        raise FileError(f"cannot be read as OpenClaw's history: {error}") from None


def _read_file(source: Source) -> Iterator[Entry]:
    match next(_lines(source), None):
        case JsonLine(value={"type": "session", "id": str(session_id)}):
            session, lines = Session(session_id), _active_branch(partial(_lines, source))
        case JsonLine(value={"traceSchema": str(), "sessionId": str(session_id)} as event):
            session, lines = Session(event.get("sessionKey") or session_id), _exported_messages(source)
        case _:
            raise FileError("does not start as an OpenClaw session or trajectory does")
    return read_turns(lines, session, source.options)


def _lines(source: Source) -> Lines:
    if not source.head.startswith(_ZSTD):
        yield from read_json_lines(source.text())
        return
    with zstandard.open(source.path, "rt", encoding="utf-8", errors="surrogateescape") as archive:
        yield from read_json_lines(archive)


def _exported_messages(source: Source) -> Lines:
    """An export holds only the active branch."""
    for line in _lines(source):
        match line:
            case BadLine():
                yield line
            case JsonLine(value={"source": "transcript", "data": {"message": message}} as event):
                entry = {"type": "message", "id": event.get("entryId"), "timestamp": event.get("ts")}
                yield JsonLine(line.number, entry | {"message": message})


def _connect(source: Source) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{source.path.resolve().as_uri()}?mode=ro", uri=True))


def _read_database(source: Source) -> Iterator[Entry]:
    with _connect(source) as database:
        database.row_factory = sqlite3.Row
        database.execute("BEGIN")  # One snapshot, though OpenClaw may be writing.
        for window in database.execute("SELECT * FROM session_windows ORDER BY created_at"):
            lines = _active_branch(partial(_rows, database, window["session_id"]))
            yield from read_turns(lines, Session(window["session_key"], window["channel"]), source.options)


def _rows(database: sqlite3.Connection, session_id: str) -> Lines:
    query = "SELECT rowid, * FROM transcript_events WHERE session_id = ? ORDER BY seq"
    for row in database.execute(query, [session_id]):
        try:
            content = row["event_json"] or _unpacked(row["event_zstd"])
            yield JsonLine(row["rowid"], json.loads(content))
        except (TypeError, ValueError, RecursionError, zstandard.ZstdError) as error:
            yield BadLine(row["rowid"], f"is a damaged row of transcript_events: {error}")


def _unpacked(packed: bytes) -> bytes:
    content = zstandard.ZstdDecompressor().stream_reader(packed).read(MAX_LINE_CHARS + 1)
    if len(content) > MAX_LINE_CHARS:
        raise ValueError(f"it unpacks to more than {MAX_LINE_CHARS:,} bytes")
    return content


def _active_branch(lines: Callable[[], Lines]) -> Lines:
    """Reads twice, so that only the tree's links are held in memory."""
    active = _active_numbers(lines())
    return (line for line in lines() if isinstance(line, BadLine) or line.number in active)


def _active_numbers(lines: Lines) -> set[int]:
    """The entries from the last leaf up to the root. Editing or rewinding a chat leaves the others behind."""
    numbers: dict[str | None, int | None] = {None: None}
    parents: dict[int, int | None] = {}
    leaf: int | None = None

    def find(entry: dict[str, Any], link: str) -> int | None:
        """An entry with no link, or whose parent was lost, follows the one before it."""
        target = entry.get(link, "")
        return numbers.get(target, leaf) if isinstance(target, str | None) else leaf

    for line in lines:
        match line:
            case JsonLine(value={"type": "leaf", "id": str(entry_id)} as entry):
                numbers[entry_id] = leaf = find(entry, "targetId")
            case JsonLine(value={"type": kind} as entry) if kind != "session":
                # A reset starts the model afresh, but what came before it still happened.
                parents[line.number] = leaf if kind == "reset" else find(entry, "parentId")
                numbers[str(entry.get("id"))] = line.number
                if entry.get("appendMode") != "side":
                    leaf = line.number

    active = set()
    while leaf is not None:
        active.add(leaf)
        leaf = parents[leaf]
    return active
