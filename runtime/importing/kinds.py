"""The kinds of file that can be imported."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from afterwit.runtime.importing import claude_code, exports, memories, openclaw, otlp, runs
from afterwit.runtime.importing.entries import Entry
from afterwit.runtime.importing.source import Source


@dataclass(frozen=True)
class Kind:
    description: str
    recognise: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Entry]]
    """Yields a `BadLine` for a part that it cannot read, and raises `FileError` if it can read none."""


KINDS = {
    "otlp": Kind("OpenTelemetry traces in JSON", otlp.recognise, otlp.read),
    "claude-code": Kind("a Claude Code transcript", claude_code.recognise, claude_code.read),
    "openclaw": Kind("an OpenClaw history, session or trajectory", openclaw.recognise, openclaw.read),
    "export": Kind("the episode export of Afterwit or Myelinate", exports.recognise, exports.read),
    "runs": Kind("episodes, or OpenAI- or Anthropic-format conversations", runs.recognise, runs.read),
    "memories": Kind("CSV with a `content` column", memories.recognise, memories.read),
}
"""Tried in order, so a kind comes before any looser one that would also accept its files."""


def kind_of(source: Source) -> str | None:
    return next((name for name, kind in KINDS.items() if kind.recognise(source)), None)


def describe_kinds() -> str:
    return "; ".join(f"{name} ({kind.description})" for name, kind in KINDS.items())
