"""One file to import, and what the user said about it."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from afterwit.models import Scope
from afterwit.runtime.importing.documents import read_document
from afterwit.runtime.importing.entries import BadLine, Entry, FileError, attempt
from afterwit.runtime.importing.fields import FieldNames, is_message_list
from afterwit.runtime.importing.lines import JsonLine, open_text, read_json_lines
from afterwit.runtime.importing.times import ANY_ORDER, DateOrder

SAY_WHOSE = "pass --user ID for one user, or --shared for everyone"

_HEAD_CHARS = 65_536
_SAMPLE_SIZE = 20
_SAMPLE_CHARS = 1_000_000
_ARRAY_OPENING = re.compile(r"\s*\[\s*[\[{\]]")
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".sqlite"}


@dataclass(frozen=True)
class Options:
    agent_id: str
    names: FieldNames = field(default_factory=FieldNames)
    user_id: str | None = None
    """Owns whatever names no user itself."""
    is_shared: bool = False
    """Whether what does not say whose it is was meant for everyone."""
    date_orders: frozenset[DateOrder] = ANY_ORDER
    encoding: str | None = None

    @property
    def says_whose(self) -> bool:
        return bool(self.user_id) or self.is_shared

    def scope(self, user_id: str | None = None) -> Scope:
        return Scope(agent_id=self.agent_id, user_id=user_id or self.user_id)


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
        """How the text begins."""
        return self.text().read(_HEAD_CHARS)

    @cached_property
    def sample(self) -> list[Any]:
        """The first few JSON values, by which most kinds are recognised."""
        sample, size = [], 0
        for item in islice(self.values(), _SAMPLE_SIZE):
            if isinstance(item, JsonLine):
                sample.append(item.value)
                if (size := size + len(str(item.value))) > _SAMPLE_CHARS:
                    break
        return sample

    def values(self, prefix: str | None = None) -> Iterator[JsonLine | BadLine]:
        """The lines of JSON Lines, the items of an array, or indented values one after another.

        With an ijson prefix, the values at that place in a document.
        """
        if prefix:
            self.unit = "item"
        if self.unit == "line":
            return read_json_lines(self.text())
        prefix = prefix or ("item" if self._is_array else "")
        return read_document(self.text(), prefix)

    def each(
        self, convert: Callable[[JsonLine], Iterable[Entry]], prefix: str | None = None
    ) -> Iterator[Entry]:
        for line in self.values(prefix):
            yield from [line] if isinstance(line, BadLine) else attempt(line.number, partial(convert, line))

    @cached_property
    def unit(self) -> str:
        """What the number of an entry counts."""
        is_indented = self.head.lstrip().partition("\n")[0].rstrip() in ("{", "[", "[{")
        return "item" if is_indented or self._is_array else "line"

    @property
    def fraction_read(self) -> float:
        return self._file.buffer.tell() / max(1, self.path.stat().st_size)

    @cached_property
    def _is_array(self) -> bool:
        """An array of messages does not count: it is one conversation."""
        if not _ARRAY_OPENING.match(self.head):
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
        try:
            yield Source(path, options, stack.enter_context(open_text(path, options.encoding)))
        except UnicodeError as error:
            raise FileError(
                f"cannot be read as text ({error}); is it cut short, or is --encoding wrong?"
            ) from None


def files_in(folder: Path) -> list[Path]:
    """The data files at any depth. An archived log, such as `a.jsonl.old`, is one too."""
    found = (path for path in folder.rglob("*") if _SUFFIXES.intersection(map(str.lower, path.suffixes)))
    return sorted(path for path in found if path.is_file())
