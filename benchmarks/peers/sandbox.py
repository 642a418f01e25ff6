"""Gives a peer an environment of its own, an empty folder and a Postgres like ours."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import platformdirs

from afterwit.runtime.stack import child_process, local_postgres
from benchmarks.harness import default_settings, free_port, strict_client, wait_until_ready

CACHE = Path(os.environ.get("BENCHMARK_CACHE") or platformdirs.user_cache_path("afterwit-benchmarks"))
LOG_TAIL = 2000


def installed(name: str, *requirements: str, python: str = sys.executable) -> Path:
    """The folder of the peer's executables."""
    environment = CACHE / name
    if not environment.exists():
        run("uv", "venv", "--no-project", "--python", python, environment)
    run("uv", "pip", "install", "--compile-bytecode", "--python", environment, *requirements)
    return environment / "bin"


def run(*argv: str | Path) -> None:
    """Run an installer, away from our project's settings."""
    CACHE.mkdir(parents=True, exist_ok=True)
    finished = subprocess.run(argv, cwd=CACHE, capture_output=True, text=True)
    if finished.returncode != 0:
        raise RuntimeError(f"Installing it failed:\n{finished.stderr[-LOG_TAIL:]}")


@dataclass(frozen=True)
class Sandbox:
    folder: Path
    database_url: str

    @contextmanager
    def process(
        self, argv: Sequence[str | Path], settings: dict[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """It inherits no variables, so no key of the developer's reaches it."""
        log = self.folder / "peer.log"
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "DO_NOT_TRACK": "1"} | settings
        with (
            log.open("wb") as output,
            child_process(argv, env=environment, cwd=self.folder, stdout=output, stderr=output) as process,
        ):
            try:
                yield process
            except Exception as error:
                tail = log.read_text(errors="replace")[-LOG_TAIL:]
                raise RuntimeError(f"{error!r}\nIts log ends:\n{tail}") from error

    @contextmanager
    def server(
        self, argv: Sequence[str | Path], settings: dict[str, str], ready: str
    ) -> Iterator[httpx.Client]:
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        with self.process([*argv, "--host", "127.0.0.1", "--port", str(port)], settings) as process:
            wait_until_ready(process, url + ready)
            with strict_client(url) as client:
                yield client


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    with (
        tempfile.TemporaryDirectory(prefix="afterwit-peer-") as folder,
        local_postgres(Path(folder), default_settings().cache) as url,
    ):
        yield Sandbox(Path(folder), url.replace("+psycopg", "", 1))
