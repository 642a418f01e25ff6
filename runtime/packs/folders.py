"""A pack as a folder, and a bundle as a folder of packs."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from afterwit.learning.packs.files import GRAPH, MANIFEST, NAMES, BuiltPack, DamagedPackError, read

BUNDLE = "bundle.json"


def read_folder(folder: Path) -> BuiltPack:
    """Raises `DamagedPackError`, naming the file at fault."""
    files = {}
    for name in NAMES:
        try:
            files[name] = (folder / name).read_text(encoding="utf-8")
        except OSError as error:
            raise DamagedPackError(name, f"it cannot be read ({error.strerror})") from None
        except UnicodeError:
            raise DamagedPackError(name, "it is not UTF-8 text") from None
    return read(files)


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, which takes the place of `folder` only once all of it is written."""
    folder = folder.resolve()
    if folder.exists() and not _holds_only_packs(folder):
        raise FileExistsError("it holds something other than a pack; name a new or empty folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Beside it, since a rename cannot leave its file system.
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as beside:
        new, old = Path(beside, "new"), Path(beside, "old")
        new.mkdir()
        yield new
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def _holds_only_packs(folder: Path) -> bool:
    if (folder / BUNDLE).is_file():
        packs = [each for each in folder.iterdir() if each.name != BUNDLE]
        return bool(packs) and all(map(_is_pack, packs))
    return _is_pack(folder) or not any(folder.iterdir())


def _is_pack(folder: Path) -> bool:
    """A damaged one counts, so that it can be written again. A manifest alone could be any program's."""
    names = (each.relative_to(folder).as_posix() for each in folder.rglob("*") if not each.is_dir())
    return (folder / MANIFEST).is_file() and (folder / GRAPH).is_file() and all(n in NAMES for n in names)
