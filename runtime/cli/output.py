"""Printing. What agents and their users stored is shown as text, never run by the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NoReturn

import typer
from pydantic_core import to_jsonable_python
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# Control characters but tabs and line ends, the marks that reorder a line, and what cannot be encoded.
_UNPRINTABLE = re.compile(r"(?!\t|\r?\n)[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PREVIEW_CHARS = 300


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def preview(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _PREVIEW_CHARS else f"{line[:_PREVIEW_CHARS]}…"


def say(text: str = "") -> None:
    print(printable(text).removesuffix("\n"))


def say_item(label: str, text: str) -> None:
    """Later lines are indented, so that they cannot pass for items of their own."""
    say(label + text.replace("\n", "\n    "))


def note(text: str) -> None:
    """A remark that is not part of the result, and so stays out of a pipe."""
    print(printable(text), file=sys.stderr)


def fail(reason: str) -> NoReturn:
    note(f"afterwit: {reason}")
    raise typer.Exit(1)


def show_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def show_result(result: Any, text: str, as_json: bool) -> None:
    if as_json:
        show_json(result)
    else:
        say(text)


def show_facts(facts: dict[str, object]) -> None:
    """A line for each fact whose value is not None."""
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            say(f"{name:{width}}  {preview(str(value))}")


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column names a row for other commands, so it is never wrapped or shortened."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _show_wrapped(headers, cells)
    else:
        _show_padded([headers, *cells])


def _show_wrapped(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = [Column(header, no_wrap=not index, overflow="fold") for index, header in enumerate(headers)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def _show_padded(rows: Sequence[Sequence[str]]) -> None:
    """A pipe gets each row on one line, so it need not wait the millisecond a row that wrapping takes."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}" if moment else "never"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
