"""Follows a page as its reader would: each block in turn, in one folder, against a real service."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from afterwit.endpoint import DEFAULT_URL
from afterwit.runtime.settings import Settings

# A block with one of these needs another product or a key, does not end, or is tested in a way of its own.
_NOT_RUN = re.compile(
    r"^(docker|in_compose|npm|claude|openclaw|make|source) |afterwit (serve|worker|demo)\b"
    r"|uv run pytest|python -m benchmarks|examples/",
    re.M,
)
# A snippet may await, as it would inside the reader's own coroutine.
_RUN_PYTHON = """
import ast, asyncio, sys
if waiting := eval(compile(sys.argv[1], "snippet", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {}):
    asyncio.run(waiting)
"""


def is_run(block):
    if block.language == "sh":
        return not _NOT_RUN.search(block.text)
    return block.language == "python" and not block.file


def matches(expected, printed):
    """`...` stands for any text."""
    pattern = ".*".join(map(re.escape, expected.strip().split("...")))
    return bool(re.fullmatch(pattern, printed.strip(), re.S))


@dataclass
class Reader:
    url: str
    key: str
    folder: Path
    """Both the working folder and `~`."""
    fill_in: dict = field(default_factory=dict)
    """What the reader types in place of a page's placeholders."""
    environment: dict = field(default_factory=dict)
    programs: list = field(default_factory=list)
    """Folders to add to PATH."""
    own_code: str = ""
    """What a Python snippet takes the reader to have written already."""

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def follow(self, page):
        for block in page.blocks:
            if block.file:
                self.save(block.file, block.text)
        printed = None
        for block in page.blocks:
            if block.is_output:
                assert matches(block.text, printed), printed
            printed = self._run(block) if is_run(block) else None

    def _run(self, block):
        text = block.text
        for placeholder, value in (self.fill_in | {DEFAULT_URL: self.url}).items():
            text = text.replace(placeholder, value)
        python = [sys.executable, "-c", _RUN_PYTHON, self.own_code + text]
        ended = subprocess.run(
            ["bash", "-euc", text] if block.language == "sh" else python,
            cwd=self.folder,
            env=self._environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=150,
        )
        assert ended.returncode == 0, f"{text}\n{ended.stdout}"
        return ended.stdout

    def _environment(self):
        uv = Path(os.environ.get("UV") or shutil.which("uv"))
        path = [*self.programs, Path(sys.executable).parent, uv.parent, os.environ["PATH"]]
        return {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.folder),
            "VIRTUAL_ENV": sys.prefix,
            "AFTERWIT_URL": self.url,
            "AFTERWIT_API_KEY": self.key,
            "AFTERWIT_HOME": str(self.folder / "home"),
            "AFTERWIT_CACHE": str(Settings().cache),
            **self.environment,
        }
