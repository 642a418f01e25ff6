"""JSON Lines, one line in memory at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from afterwit.runtime.importing.entries import BadLine, FileError, LineError

MAX_LINE_CHARS = 32_000_000
ARRAY_ADVICE = "one JSON array, not JSON Lines; convert it with: jq -c '.[]' FILE"


@dataclass(frozen=True)
class JsonLine:
    number: int
    value: Any


def open_text(path: Path) -> TextIO:
    # Undecodable bytes are kept as surrogates, so that they cost their own line and not the file.
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def read_json_lines(file: TextIO) -> Iterator[JsonLine | BadLine]:
    lines = ((number, text) for number, text in enumerate(_bounded_lines(file), 1) if not text.isspace())
    for position, (number, text) in enumerate(lines):
        if position == 0:
            _refuse_other_layouts(text.strip())
        try:
            yield JsonLine(number, _parse(text))
        except LineError as error:
            yield BadLine(number, str(error))


def _bounded_lines(file: TextIO) -> Iterator[str]:
    """Each line, cut just past the limit."""
    while text := file.readline(MAX_LINE_CHARS + 1):
        yield text
        while text and not text.endswith("\n"):
            text = file.readline(MAX_LINE_CHARS)


def _refuse_other_layouts(first_line: str) -> None:
    if "\0" in first_line:
        raise FileError("is not UTF-8 text (is it UTF-16, or compressed?); save it as JSON Lines in UTF-8")
    if first_line.startswith("[") and (
        first_line.endswith(("[", "{", ",")) or len(first_line) > MAX_LINE_CHARS
    ):
        raise FileError(f"is {ARRAY_ADVICE}")
    if first_line == "{":
        raise FileError("is indented JSON, not one run a line; convert it with: jq -c . FILE")


def _parse(text: str) -> Any:
    if len(text) > MAX_LINE_CHARS:
        raise LineError(f"is longer than {MAX_LINE_CHARS:,} characters")
    try:
        return json.loads(text.encode())
    except UnicodeError:
        raise LineError("is not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise LineError(
            f"is not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise LineError(f"is not JSON that can be read: {error}") from None
