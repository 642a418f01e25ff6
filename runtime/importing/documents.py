"""JSON that is not one value a line, one item in memory at a time."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any, TextIO

import ijson

from afterwit.runtime.importing.entries import BadLine, LineError
from afterwit.runtime.importing.lines import MAX_LINE_CHARS, JsonLine, utf8

MAX_DEPTH = 256
_CHUNK_CHARS = 65_536
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def read_document(file: TextIO, prefix: str) -> Iterator[JsonLine | BadLine]:
    """The values at an ijson prefix, numbered from 1. Unlike a line's, an item's fault hides all that follows."""
    number = 0
    try:
        for number, value in enumerate(_values(file, prefix), 1):
            yield JsonLine(number, value)
    except LineError as error:
        yield BadLine(number + 1, f"{error}; nothing after it was read")


def _values(file: TextIO, prefix: str) -> Iterator[Any]:
    ready = ijson.sendable_list()
    parser = ijson.items_coro(ready, prefix, use_float=True, multiple_values=True)
    unfinished = 0
    try:
        for chunk in _shallow_chunks(file):
            parser.send(chunk)
            unfinished = 0 if ready else unfinished + len(chunk.decode())
            if unfinished > MAX_LINE_CHARS:
                raise LineError(f"is longer than {MAX_LINE_CHARS:,} characters")
            yield from ready
            ready.clear()
        parser.close()
    except (ijson.JSONError, UnicodeDecodeError) as error:
        yield from ready
        raise LineError(f"is not JSON: {str(error).splitlines()[0].rstrip('.')}") from None
    finally:
        # Left to the garbage collector, a parser stopped part way would complain on standard error.
        with suppress(ijson.JSONError):
            parser.close()
    yield from ready


def _shallow_chunks(file: TextIO) -> Iterator[bytes]:
    """Refuses deep nesting first: ijson keeps a path for each level, which takes quadratic memory."""
    events = ijson.sendable_list()
    scout = ijson.basic_parse_coro(events, use_float=True, multiple_values=True)
    depths = [0]
    try:
        while chunk := utf8(file.read(_CHUNK_CHARS)):
            with suppress(ijson.JSONError, UnicodeDecodeError):  # The caller's parser reports these.
                scout.send(chunk)
            depths = list(accumulate((_DEPTH_CHANGE.get(kind, 0) for kind, _ in events), initial=depths[-1]))
            events.clear()
            if max(depths) > MAX_DEPTH:
                raise LineError(f"is nested more than {MAX_DEPTH} levels deep")
            yield chunk
    finally:
        with suppress(ijson.JSONError):
            scout.close()
