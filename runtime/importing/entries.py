"""What reading a file yields, and how it can fail."""

from dataclasses import dataclass

from afterwit.models import EpisodeIn


@dataclass(frozen=True)
class Run:
    line: int
    episode: EpisodeIn


@dataclass(frozen=True)
class BadLine:
    line: int
    reason: str


Entry = Run | BadLine


class LineError(ValueError):
    """One line cannot be imported; the others can."""


class FileError(ValueError):
    """Nothing in the file can be imported."""
