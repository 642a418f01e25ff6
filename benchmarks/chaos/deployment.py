"""The API, a worker, Temporal and Postgres as four children of this process. Each comes back when it is killed."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import psutil
import psycopg
from temporalio.client import Client
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from afterwit.home import default_cache
from afterwit.runtime.stack import child_process, local_postgres, local_temporal
from afterwit.workflows.failures import DATA_CONVERTER
from benchmarks.harness import (
    AFTERWIT,
    BOOTSTRAP_KEY,
    POLL_SECONDS,
    START_SECONDS,
    clean_environment,
    reserved_port,
    reserved_temporal_ports,
)

_OWNER_FILE = "owner.lock"
"""In the folder of each part. It holds the pid of the part's process, as the local stack's own does."""


class Part(StrEnum):
    api = "api"
    worker = "worker"
    temporal = "temporal"
    postgres = "postgres"


_until_it_is_back = retry(
    # Temporal's failure to connect is a RuntimeError.
    retry=retry_if_exception_type((psycopg.OperationalError, RuntimeError, OSError, psutil.NoSuchProcess)),
    wait=wait_fixed(POLL_SECONDS),
    stop=stop_after_delay(START_SECONDS),
    reraise=True,
)


@dataclass(frozen=True)
class Deployment:
    home: Path
    url: str
    database_url: str
    temporal_address: str

    def kill(self, part: Part) -> None:
        """`kill -9`, as if its machine had stopped: Postgres's backends get no time to notice."""
        process = self._process(part)
        doomed = [process, *process.children()]
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for each in doomed:
                with suppress(psutil.NoSuchProcess):
                    act(each)

    @_until_it_is_back
    def database(self) -> psycopg.Connection:
        """As the superuser, who sees every tenant's rows."""
        return psycopg.connect(self.database_url.replace("+psycopg", "", 1), autocommit=True)

    @_until_it_is_back
    async def temporal(self) -> Client:
        return await Client.connect(self.temporal_address, data_converter=DATA_CONVERTER)

    @_until_it_is_back
    def _process(self, part: Part) -> psutil.Process:
        pid = (self.home / part / _OWNER_FILE).read_text().strip()
        for child in psutil.Process().children():
            if str(child.pid) == pid and child.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED):
                return child
        raise ProcessLookupError(f"The {part} is not running.")


@contextmanager
def deployed(logs: Path, **settings: str) -> Iterator[Deployment]:
    with ExitStack() as held:
        home = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="afterwit-")))
        port = held.enter_context(reserved_port())
        held.enter_context(reserved_temporal_ports(home))
        url = held.enter_context(local_postgres(home, default_cache()))
        temporal = held.enter_context(local_temporal(home, default_cache()))
        environment = clean_environment() | {
            "AFTERWIT_HOME": str(home),
            "AFTERWIT_DATABASE_URL": url,
            "TEMPORAL_ADDRESS": temporal.address,
            "AFTERWIT_BOOTSTRAP_ADMIN_KEY": BOOTSTRAP_KEY,
            "AFTERWIT_WORKER_ENABLED": "false",
            **settings,
        }
        for part, command in ((Part.api, ["serve", "--port", str(port)]), (Part.worker, ["worker"])):
            held.enter_context(_kept_running(command, home / part, logs, environment))
        yield Deployment(home, f"http://127.0.0.1:{port}", url, temporal.address)


@contextmanager
def _kept_running(
    command: list[str], folder: Path, logs: Path, environment: dict[str, str]
) -> Iterator[None]:
    """Starts it again whenever it ends, as a container runtime does."""
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            with (
                (logs / f"{folder.name}.log").open("ab") as log,
                child_process(
                    [AFTERWIT, *command], env=environment, cwd=folder, stdout=log, stderr=subprocess.STDOUT
                ) as process,
            ):
                (folder / _OWNER_FILE).write_text(str(process.pid))
                while process.poll() is None and not stopping.wait(POLL_SECONDS):
                    pass

    folder.mkdir()
    logs.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(1) as thread:
        supervising = thread.submit(supervise)
        try:
            yield
        finally:
            stopping.set()
            supervising.result()
