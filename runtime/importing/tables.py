"""CSV as spreadsheets save it. Its header shows where the table starts and what separates the cells."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from afterwit.runtime.importing.entries import BadLine, FileError
from afterwit.runtime.importing.lines import bounded_lines

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20

Columns = Mapping[str, Sequence[str]]
"""For each column that is wanted, the names that it may go by, best first."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    row: Row
    delimiter: str
    positions: dict[str, int]
    """Of the wanted columns that it has."""

    @property
    def unused(self) -> list[str]:
        used = self.positions.values()
        return [name for position, name in enumerate(self.row.cells) if name and position not in used]


def find_header(head: str, columns: Columns) -> Header | None:
    """The first of the rows that name the most wanted columns, whichever delimiter that takes."""
    candidates = [
        Header(row, delimiter, _positions(row, columns))
        for delimiter in _DELIMITERS
        for row in islice(_rows(io.StringIO(head), delimiter), _MAX_TITLE_ROWS)
        if isinstance(row, Row)
    ]
    best = max(candidates, key=lambda h: (len(h.positions), -h.row.line, len(h.row.cells)), default=None)
    return best if best and best.positions else None


def read_table(file: TextIO, header: Header) -> Iterator[tuple[int, dict[str, str]] | BadLine]:
    """Each row below the header, as its line and its wanted cells."""
    names = [_plain(name) for name in header.row.cells]
    for position in header.positions.values():
        if names.count(names[position]) > 1:
            raise FileError(f"has two columns named `{header.row.cells[position]}`; rename one")
    for row in _rows(file, header.delimiter):
        if row.line <= header.row.line:
            continue
        if isinstance(row, BadLine):
            yield row
        elif len(row.cells) > len(names):
            yield BadLine(
                row.line, f"has more cells than the header; quote text that holds {header.delimiter!r}"
            )
        elif row.cells != header.row.cells:  # Files that were joined repeat it.
            cells = dict(enumerate(row.cells))
            yield row.line, {column: cells.get(at, "") for column, at in header.positions.items()}


def _rows(file: TextIO, delimiter: str) -> Iterator[Row | BadLine]:
    """The rows that are not blank, without their trailing blank cells."""
    reader = csv.reader(bounded_lines(file), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield BadLine(line, f"is not CSV up to line {reader.line_num} ({error}); check its quotes")
            continue
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


def _positions(row: Row, columns: Columns) -> dict[str, int]:
    at = {_plain(name): position for position, name in enumerate(row.cells)}
    found = {
        column: [at[key] for key in map(_plain, names) if key in at] for column, names in columns.items()
    }
    return {column: positions[0] for column, positions in found.items() if positions}


def _plain(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()
