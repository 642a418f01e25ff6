"""Memories from CSV, one a row. None becomes everyone's unless the user asked for that."""

import re
from collections.abc import Iterator
from functools import partial

from afterwit.models import MemoryIn, MemoryKind
from afterwit.runtime.importing.entries import BadLine, Entry, FileError, LineError, Memory, Remark, attempt
from afterwit.runtime.importing.fields import listed
from afterwit.runtime.importing.lines import utf8
from afterwit.runtime.importing.source import SAY_WHOSE, Options, Source
from afterwit.runtime.importing.tables import Header, find_header, read_table
from afterwit.runtime.importing.times import ANY_ORDER, AmbiguousTimeError, DateOrder, read_time, readings

_COLUMNS = {
    "content": ("content", "memory", "text", "fact", "note"),
    "user": ("user_id", "user", "username", "uid"),
    "kind": ("kind", "memory_kind", "memory_type", "type"),
    "time": ("valid_from", "created_at", "created", "date", "timestamp", "time"),
}
_NO_VALUE = {"", "-", "NULL", "null", "None", "NaN", "NA", "N/A", "n/a", "#N/A", r"\N"}
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+")


def recognise(source: Source) -> bool:
    return not any(isinstance(value, dict | list) for value in source.sample) and _header(source) is not None


def read(source: Source) -> Iterator[Entry]:
    """What is wrong with the whole file is raised before any row is given."""
    header = _header(source)
    if header is None:
        raise FileError(f"has no header with one of {listed(_COLUMNS['content'])}; pass --content-field")
    _check_columns(header, source.options)
    orders = _date_orders(source, header)
    if header.unused:
        yield Remark(header.row.line, f"has columns that are not imported: {listed(header.unused)}")
    for row in read_table(source.text(), header):
        if isinstance(row, BadLine):
            yield row
        else:
            yield from attempt(row[0], partial(_memory, *row, source.options, orders))


def _named(options: Options) -> dict[str, str]:
    names = {"content": options.names.content, "user": options.names.user, "time": options.names.time}
    return {column: name for column, name in names.items() if name}


def _header(source: Source) -> Header | None:
    return find_header(source.head, _COLUMNS | {k: (name,) for k, name in _named(source.options).items()})


def _check_columns(header: Header, options: Options) -> None:
    present = f"its columns are {listed(header.row.cells):.200}"
    for column, name in _named(options).items():
        if column not in header.positions:
            raise FileError(f"has no column `{name}`; {present}")
    if "content" not in header.positions:
        raise FileError(f"has no column of memories; {present}. Name it with --content-field")
    if "user" not in header.positions and not options.says_whose:
        raise FileError(f"has no user column; {present}. Name it with --user-field, or {SAY_WHOSE}")


def _date_orders(source: Source, header: Header) -> frozenset[DateOrder]:
    """One date such as 25/03/2024 settles the order for the whole column."""
    if source.options.date_orders != ANY_ORDER or "time" not in header.positions:
        return source.options.date_orders
    orders = ANY_ORDER
    for line, text in _times(source, header):
        orders &= frozenset(readings(text)) or ANY_ORDER
        if not orders:
            raise FileError(
                f"line {line}: `{text}` is in another order than the dates above; pass --date-order"
            )
    for line, text in _times(source, header) if len(orders) > 1 else ():
        try:
            read_time(text, orders)
        except AmbiguousTimeError as error:
            raise FileError(f"line {line}: {error}") from None
        except LineError:
            continue  # Reported with its row.
    return orders


def _times(source: Source, header: Header) -> Iterator[tuple[int, str]]:
    rows = (row for row in read_table(source.text(), header) if not isinstance(row, BadLine))
    return ((line, cells["time"]) for line, cells in rows)


def _memory(line: int, cells: dict[str, str], options: Options, orders: frozenset[DateOrder]) -> list[Memory]:
    utf8("".join(cells.values()))
    given = {column: text for column, text in cells.items() if text not in _NO_VALUE}
    memory = MemoryIn(
        scope=options.scope(_user(given.get("user"), options)),
        kind=given.get("kind", MemoryKind.fact).lower(),
        content=given.get("content", ""),
        valid_from=read_time(given["time"], orders) if "time" in given else None,
    )
    return [Memory(line, memory)]


def _user(cell: str | None, options: Options) -> str | None:
    if cell is None and not options.says_whose:
        raise LineError(f"names no user; fill in the cell, or {SAY_WHOSE}")
    if cell and _ROUNDED_NUMBER.fullmatch(cell):
        raise LineError(f"has the user `{cell}`, an id that a spreadsheet rounded; save that column as text")
    return cell
