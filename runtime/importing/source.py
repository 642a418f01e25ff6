"""One file to import, and what the user said about it."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from afterwit.errors import describe_problems
from afterwit.runtime.importing.documents import read_document
from afterwit.runtime.importing.entries import BadLine, Entry, LineError
from afterwit.runtime.importing.fields import FieldNames, is_message_list
from afterwit.runtime.importing.lines import JsonLine, open_text, read_json_lines

_HEAD_CHARS = 65_536
_SAMPLE_SIZE = 20
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".sqlite"}


@dataclass(frozen=True)
class Options:
    agent_id: str
    names: FieldNames = field(default_factory=FieldNames)
    user_id: str | None = None
    """Owns whatever names no user itself."""
    encoding: str | None = None


@dataclass
class Source:
    """Each way of reading it starts again from the top."""

    path: Path
    options: Options
    _file: TextIO

    def text(self) -> TextIO:
        self._file.seek(0)
        return self._file

    @cached_property
    def head(self) -> str:
        """How the text begins, after any white space."""
        return self.text().read(_HEAD_CHARS).lstrip()

    @cached_property
    def sample(self) -> list[Any]:
        """The first few JSON values, by which most kinds are recognised."""
        return [item.value for item in islice(self.values(), _SAMPLE_SIZE) if isinstance(item, JsonLine)]

    def values(self) -> Iterator[JsonLine | BadLine]:
        """The lines of JSON Lines, the items of an array, or indented values one after another."""
        if self.unit == "line":
            return read_json_lines(self.text())
        prefix = "item" if self._is_array else ""
        return read_document(self.text(), prefix)

    def each(self, convert: Callable[[JsonLine], Iterable[Entry]]) -> Iterator[Entry]:
        """Converts every value. One that cannot be converted costs only itself."""
        for line in self.values():
            if isinstance(line, BadLine):
                yield line
                continue
            try:
                yield from convert(line)
            except LineError as error:
                yield BadLine(line.number, str(error))
            except ValidationError as error:
                yield BadLine(line.number, describe_problems(error.errors()))

    @property
    def unit(self) -> str:
        """What the number of an entry counts."""
        is_json = self.head.startswith(("{", "["))
        is_indented = is_json and self.head.partition("\n")[0].rstrip() in ("{", "[", "[{")
        return "item" if is_indented or self._is_array else "line"

    @property
    def fraction_read(self) -> float:
        return self._file.buffer.tell() / max(1, self.path.stat().st_size)

    @cached_property
    def _is_array(self) -> bool:
        """An array of messages does not count: it is one conversation."""
        if not self.head.startswith("["):
            return False
        first = next(read_document(self.text(), "item"), None)
        return not (isinstance(first, JsonLine) and is_message_list([first.value]))


@contextmanager
def open_source(path: Path, options: Options) -> Iterator[Source]:
    with ExitStack() as stack:
        if not path.is_file():
            # A pipe can be read only once.
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
            copy.flush()
            path = Path(copy.name)
        yield Source(path, options, stack.enter_context(open_text(path, options.encoding)))


def files_in(folder: Path) -> list[Path]:
    """The data files at any depth. An archived log, such as `a.jsonl.old`, is one too."""
    found = (path for path in folder.rglob("*") if _SUFFIXES.intersection(map(str.lower, path.suffixes)))
    return sorted(path for path in found if path.is_file())
