"""One import: a file or a folder, and the count of what became of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from afterwit.gateway import GatewayClient
from afterwit.models import AgentRuntime, Outcome
from afterwit.runtime.importing.entries import BadLine, FileError, Memory, Run, Span
from afterwit.runtime.importing.kinds import KINDS, describe_kinds, kind_of
from afterwit.runtime.importing.source import Options, Source, files_in, open_source
from afterwit.runtime.importing.upload import Stored, upload


@dataclass
class Summary:
    runs: int = 0
    created: int = 0
    """The runs that were new, those made of spans included."""
    runs_without_user: int = 0
    spans: int = 0
    memories: int = 0
    held_memories: int = 0
    bad_lines: int = 0
    bad_files: int = 0
    other_files: int = 0
    """In a folder, those of no known kind, or not of the one asked for."""
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    runtime: AgentRuntime | None = None
    """How learning stood at the end of `--wait`."""

    @property
    def stored(self) -> int:
        return self.runs + self.spans + self.memories

    def count(self, stored: Stored) -> None:
        types = Counter(map(type, stored.items))
        self.runs += types[Run]
        self.spans += types[Span]
        self.memories += types[Memory]
        self.created += stored.created
        self.held_memories += stored.held
        episodes = [item.episode for item in stored.items if isinstance(item, Run)]
        self.outcomes.update(episode.outcome for episode in episodes)
        self.runs_without_user += sum(episode.scope.user_id is None for episode in episodes)


@dataclass(frozen=True)
class Import:
    client: GatewayClient
    options: Options
    summary: Summary
    on_problem: Callable[[str], None]
    on_progress: Callable[[float], None]
    """Takes the fraction done."""

    async def file(self, path: Path, kind: str | None) -> None:
        with open_source(path, self.options) as source:
            if not source.head.strip():
                raise FileError("is empty")
            await self._send(source, kind or kind_of(source) or _refuse(source), "", self.on_progress)

    async def folder(self, path: Path, only: str | None) -> None:
        files = files_in(path)
        for done, file in enumerate(files):
            try:
                await self._file_in_folder(file, only, done / len(files))
            except (FileError, OSError) as error:
                self.summary.bad_files += 1
                self.on_problem(describe_failure(file, error))
        if self.summary.other_files == len(files):
            raise FileError(
                f"holds no file of {f'the kind {only}' if only else f'a known kind: {describe_kinds()}'}"
            )

    async def _file_in_folder(self, file: Path, only: str | None, done: float) -> None:
        with open_source(file, self.options) as source:
            if (kind := kind_of(source)) and only in (None, kind):
                await self._send(source, kind, f"{file}: ", lambda _: self.on_progress(done))
            else:
                self.summary.other_files += 1

    async def _send(
        self, source: Source, kind: str, place: str, on_progress: Callable[[float], None]
    ) -> None:
        async for result in upload(self.client, KINDS[kind].read(source)):
            if isinstance(result, Stored):
                self.summary.count(result)
                on_progress(source.fraction_read)
            else:
                self.summary.bad_lines += isinstance(result, BadLine)
                self.on_problem(f"{place}{source.unit} {result.line}: {result.reason}")


def describe_failure(path: Path, error: FileError | OSError) -> str:
    return f"cannot read {path}: {error.strerror}" if isinstance(error, OSError) else f"{path} {error}"


def _refuse(source: Source) -> NoReturn:
    """JSON that is broken from its start has a better explanation than its kind."""
    if source.head.lstrip().startswith(("{", "[")) and not source.sample:
        fault = next(source.values(), None)
        raise FileError(
            f"{source.unit} {fault.line} {fault.reason}" if isinstance(fault, BadLine) else "is empty"
        )
    raise FileError(f"is of no known kind. Unpack it if it is compressed, or pass --kind: {describe_kinds()}")
