"""Finds and reads a workspace's text files, and never one outside it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterwit.models.fields import clean_text
from afterwit.models.workspace import MAX_ENTRIES, MAX_FILE_BYTES, MAX_PATH_BYTES

MARKDOWN = (".md", ".markdown")
TEXT = (*MARKDOWN, ".txt", ".rst")
OUTSIDE = "leads out of the folder"
CYCLE = "closes a cycle"

_INSTALLED = ("node_modules", "site-packages", "__pycache__")


class WorkspaceError(Exception):
    """The folder cannot be read as a workspace. The message says why."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str
    linked_from: str | None = None
    """Set if a link was skipped rather than a file."""


class Folder:
    """A file that has several names, through symlinks, goes by the first in the order of `preference`."""

    def __init__(self, root: Path, preference: Callable[[str], Any]) -> None:
        self.root = Path(os.path.realpath(root))
        self.skipped: list[Skipped] = []
        self.unreadable: list[str] = []
        self.names: dict[str, str] = {}
        """Each name of a text file, with the one that it goes by."""
        self._entries = 0
        aliases = defaultdict(list)
        try:
            for path, real in self._walk("", (self.root,)):
                aliases[real].append(path)
        except OSError as error:
            raise WorkspaceError(f"cannot read {root}: {error.strerror}") from error
        for real, paths in aliases.items():
            first, *others = sorted(paths, key=lambda path: (preference(path), self.root / path != real))
            self.names |= dict.fromkeys(paths, first)
            self.skipped += [Skipped(other, f"is the same file as {first}") for other in others]

    def read(self, path: str) -> str | None:
        file = self.root / path
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                reason = f"is larger than {MAX_FILE_BYTES:,} bytes; split it"
            elif "\0" in (text := file.read_text(encoding="utf-8-sig")):
                reason = "holds NUL bytes, as UTF-16 does; save it as UTF-8 text"
            else:
                return text
        except UnicodeError:
            reason = "is not UTF-8 text; save it as UTF-8"
        except OSError as error:
            reason = f"cannot be read: {error.strerror}"
        self._give_up(path, reason)
        return None

    def _walk(self, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        for entry in sorted(above[-1].iterdir()):
            self._count_entry()
            if entry.name.startswith(".") or entry.name in _INSTALLED:
                continue
            path = prefix + entry.name
            real = Path(os.path.realpath(entry)) if entry.is_symlink() else entry
            try:
                if reason := self._objection(path, real, above):
                    self.skipped.append(Skipped(clean_text(path), reason))
                elif real.is_dir():
                    yield from self._walk(f"{path}/", (*above, real))
                elif path.lower().endswith(TEXT) and real.is_file():
                    yield path, real
            except OSError as error:
                self._give_up(path, f"cannot be read: {error.strerror}")

    def _objection(self, path: str, real: Path, above: tuple[Path, ...]) -> str | None:
        if not real.is_relative_to(self.root):
            return OUTSIDE
        if real in above or real.is_symlink():  # Resolving stops at a symlink only in a loop.
            return CYCLE
        if not real.exists():
            return "leads nowhere"
        if clean_text(path) != path or len(path.encode()) > MAX_PATH_BYTES:
            return f"has a path that is not UTF-8, or is longer than {MAX_PATH_BYTES:,} bytes"
        return "holds skills, not notes" if path.lower() == "skills" else None

    def _count_entry(self) -> None:
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise WorkspaceError(f"{self.root} has more than {MAX_ENTRIES:,} files; is it the workspace?")

    def _give_up(self, path: str, reason: str) -> None:
        self.skipped.append(Skipped(path, reason))
        self.unreadable.append(path)
