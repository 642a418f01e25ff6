"""What reading a file yields, and how it can fail."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from afterwit.errors import describe_problems
from afterwit.models import EpisodeIn, FeedbackIn, MemoryIn


@dataclass(frozen=True)
class Run:
    line: int
    episode: EpisodeIn
    feedback: FeedbackIn | None = None
    """Its `episode_id` is replaced once the run is stored."""


@dataclass(frozen=True)
class Memory:
    line: int
    memory: MemoryIn


@dataclass(frozen=True)
class Span:
    line: int
    resource_spans: dict[str, Any]
    """The span, inside its scope and resource."""
    agent_id: str


@dataclass(frozen=True)
class Remark:
    """Worth telling the user, but not a fault."""

    line: int
    reason: str


@dataclass(frozen=True)
class BadLine:
    line: int
    reason: str


Item = Run | Memory | Span
Entry = Item | Remark | BadLine


class LineError(ValueError):
    """One line cannot be imported; the others can."""


class FileError(ValueError):
    """Nothing in the file can be imported."""


def attempt(line: int, convert: Callable[[], Iterable[Entry]]) -> Iterator[Entry]:
    """A line that cannot be converted costs only itself."""
    try:
        yield from convert()
    except LineError as error:
        yield BadLine(line, str(error))
    except ValidationError as error:
        yield BadLine(line, describe_problems(error.errors()))
    except RecursionError:
        yield BadLine(line, "is nested too deeply")


def import_key(agent_id: str, *identity: Any) -> str:
    """The idempotency key by which a run that is imported twice is stored once."""
    content = json.dumps([agent_id, *identity], sort_keys=True)
    return f"import:{hashlib.sha256(content.encode()).hexdigest()}"
