"""Progress on standard error: a bar at a terminal, and a line for each change in a log."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from afterwit.runtime.cli.output import note, one_line

Report = Callable[[str, float | None], None]
"""Takes how things stand, and the fraction done if that is known."""


@contextmanager
def show_progress(title: str) -> Iterator[Report]:
    if not sys.stderr.isatty():
        note_changes = functools.lru_cache(maxsize=1)(note)
        yield lambda state, _: note_changes(f"{title}: {one_line(state)}")
        return
    columns = title, BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda state, done: bar.update(
            task, description=one_line(state), completed=done, total=None if done is None else 1
        )
