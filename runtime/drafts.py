"""Writes a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def drafting(path: Path, mode: int) -> Iterator[Path]:
    """Gives an empty file beside `path`, which takes its place if the block ends without an error."""
    draft = path.with_name(f".{uuid4().hex}.partial")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
