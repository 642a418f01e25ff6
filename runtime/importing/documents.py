"""JSON that is not one value a line, one item in memory at a time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

import ijson

from afterwit.runtime.importing.entries import BadLine, LineError
from afterwit.runtime.importing.lines import MAX_LINE_CHARS, JsonLine, utf8

_CHUNK_CHARS = 65_536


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
        while chunk := file.read(_CHUNK_CHARS):
            parser.send(utf8(chunk))
            unfinished = 0 if ready else unfinished + len(chunk)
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
