"""How the local stack reports a failure."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOG_TAIL_LINES = 15


class StackError(Exception):
    """A local service could not be installed or started. The message says why."""


def error_with_log(problem: str, log: Path) -> StackError:
    with log.open(errors="replace") as lines:
        tail = "".join(deque(lines, LOG_TAIL_LINES)).rstrip()
    return StackError(f"{problem} The end of {log}:\n{tail}")


@contextmanager
def explaining_os_errors(problem: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StackError(f"{problem}: {error}") from error
