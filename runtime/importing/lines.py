"""JSON Lines, one line in memory at a time."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from afterwit.runtime.importing.entries import BadLine, LineError

MAX_LINE_CHARS = 32_000_000


@dataclass(frozen=True)
class JsonLine:
    number: int
    value: Any


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    file = path.open("rb")
    # Undecodable bytes are kept as surrogates, so that they cost their own line and not the file.
    return io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek()), errors="surrogateescape")


def utf8(text: str) -> bytes:
    """Refuses text in which `open_text` met undecodable bytes."""
    try:
        return text.encode()
    except UnicodeError:
        raise LineError("is not UTF-8 text; save it as UTF-8, or pass --encoding, such as cp1252") from None


def read_json_lines(file: TextIO) -> Iterator[JsonLine | BadLine]:
    for number, text in enumerate(bounded_lines(file), 1):
        if text.isspace():
            continue
        try:
            yield JsonLine(number, _parse(text))
        except LineError as error:
            yield BadLine(number, str(error))


def bounded_lines(file: TextIO) -> Iterator[str]:
    """Each line, cut just past the limit."""
    while text := file.readline(MAX_LINE_CHARS + 1):
        yield text
        while text and not text.endswith("\n"):
            text = file.readline(MAX_LINE_CHARS)


def _parse(text: str) -> Any:
    if len(text) > MAX_LINE_CHARS:
        raise LineError(f"is longer than {MAX_LINE_CHARS:,} characters")
    # Files that were joined each bring their own byte-order mark.
    content = utf8(text.removeprefix("\ufeff"))
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise LineError(
            f"is not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise LineError(f"is not JSON that can be read: {error}") from None
