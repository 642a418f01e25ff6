"""Agent Skills on disk: a folder for each, with a SKILL.md and any other files."""

import json
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from afterwit.errors import describe_problems
from afterwit.learning.skill_document import SkillDocumentError, name_of
from afterwit.models.skills import (
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_MARKDOWN,
    SKILL_FILE,
    FileContent,
    SkillExport,
    SkillImport,
    checksum_of,
)
from afterwit.runtime.drafts import drafting

_LEFT_OUT = {".git", ".env", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db"}
_MAX_MARKDOWN_BYTES = 4 * MAX_MARKDOWN


class SkillFileError(Exception):
    def __init__(self, path: Path, reason: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {reason}" if line else f"{path}: {reason}")
        self.path, self.reason, self.line = path, reason, line


def find_skills(folder: Path, seen: set[Path] | None = None) -> Iterator[Path | SkillFileError]:
    """Each SKILL.md under the folder. What lies below a skill's own folder is part of that skill."""
    seen = set() if seen is None else seen
    try:
        with _reported(folder):
            if folder.resolve() in seen:
                return
            seen.add(folder.resolve())
            entries = _entries(folder)
            document = next((entry for entry in entries if entry.name.lower() == SKILL_FILE.lower()), None)
            below = [] if document else [entry for entry in entries if entry.is_dir()]
    except SkillFileError as error:
        yield error
        return
    if document:
        yield document
    for entry in below:
        yield from find_skills(entry, seen)


def read_skill(document: Path, *, with_files: bool) -> tuple[str, SkillImport]:
    """Its name, and what to send."""
    with _reported(document):
        if with_files:
            _check_inside(document, document.parent)
        content = _read(document, _MAX_MARKDOWN_BYTES, f"is longer than {MAX_MARKDOWN:,} characters")
        markdown = content.decode(json.detect_encoding(content))
        return name_of(markdown), SkillImport(
            markdown=markdown, files=_bundled(document) if with_files else None
        )


def overwritten(skill: SkillExport, folder: Path) -> dict[Path, str]:
    """The checksums of the files that writing the skill would change."""
    with _reported(folder):
        held = ((path, path.read_bytes(), new) for path, new, _ in _targets(skill, folder) if path.is_file())
        return {path: checksum_of(old) for path, old, new in held if old != new}


def write_skill(skill: SkillExport, folder: Path) -> None:
    for path, content, is_executable in _targets(skill, folder):
        with _reported(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            # An agent may load the folder at any moment, and must not see half a file.
            with drafting(path, 0o777 if is_executable else 0o666) as draft:
                draft.write_bytes(content)


def _targets(skill: SkillExport, folder: Path) -> list[tuple[Path, bytes, bool]]:
    """SKILL.md comes last, so that the files it names are there before it is."""
    targets = [(folder / file.path, file.content, file.is_executable) for file in skill.files]
    targets.append((folder / SKILL_FILE, skill.markdown.encode(), False))
    for path, *_ in targets:
        _check_inside(path, folder)
    return targets


def _bundled(document: Path) -> list[FileContent]:
    files: list[FileContent] = []
    room, root = MAX_FILE_BYTES, document.parent
    for path in _files_under(root, root, above=()):
        if path == document:
            continue
        if len(files) == MAX_FILES:
            raise SkillFileError(root, f"holds more than {MAX_FILES} bundled files")
        with _reported(path):
            content = _read(path, room, f"takes the skill's bundled files past {MAX_FILE_BYTES:,} bytes")
            is_executable = bool(path.stat().st_mode & stat.S_IXUSR)
            files.append(
                FileContent(
                    path=path.relative_to(root).as_posix(), content=content, is_executable=is_executable
                )
            )
        room -= len(content)
    return files


def _files_under(folder: Path, root: Path, above: Collection[Path]) -> Iterator[Path]:
    if folder.resolve() in above:
        raise SkillFileError(folder, "is a link to a folder above it")
    for entry in _entries(folder):
        _check_inside(entry, root)
        if entry.is_dir():
            yield from _files_under(entry, root, (*above, folder.resolve()))
        else:
            yield entry


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if entry.name not in _LEFT_OUT)


def _check_inside(path: Path, folder: Path) -> None:
    # Unlike `Path.resolve`, this does not raise on a loop of links; opening the file then says so.
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise SkillFileError(path, "leads out of the skill's folder through a link")


def _read(path: Path, most: int, if_larger: str) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SkillFileError(path, "is not a regular file")
    if status.st_size > most:
        raise SkillFileError(path, if_larger)
    return path.read_bytes()


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        culprit = Path(error.filename2 or error.filename or path)
        raise SkillFileError(culprit, error.strerror or str(error)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SkillFileError(path, "is not Unicode text; save it as UTF-8", line) from None
    except SkillDocumentError as error:
        raise SkillFileError(path, error.reason, error.line) from None
    except ValidationError as error:
        raise SkillFileError(path, describe_problems(error.errors())) from None
