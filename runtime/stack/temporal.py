"""Temporal's development server, on loopback, with its state in a SQLite file."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from tenacity import retry, retry_if_exception_type, stop_after_attempt, stop_after_delay

from afterwit.runtime.stack.errors import StackError, error_with_log
from afterwit.runtime.stack.programs import Programs
from afterwit.runtime.stack.server import Server

PROGRAMS = Programs("Temporal", "temporal-1", ("temporalio-cli >=1.7,<2",))
LOOPBACK = "127.0.0.1"
USUAL_PORTS = (7233, 8233)
RETENTION = "30d"
DATABASE_FILE = "temporal.sqlite"
_PORTS_FILE = "ports"


@dataclass(frozen=True)
class LocalTemporal:
    address: str
    ui_url: str


@contextmanager
def local_temporal(home: Path, cache: Path) -> Iterator[LocalTemporal]:
    """Start this home's Temporal, or attach to it if it is running."""
    temporal = _Temporal(temporal_folder(home), PROGRAMS.installed_in(cache))
    with temporal.running():
        port, ui_port = temporal.ports()
        yield LocalTemporal(address=f"{LOOPBACK}:{port}", ui_url=f"http://{LOOPBACK}:{ui_port}")


def local_temporal_address(home: Path) -> str:
    """Where this home's Temporal answers if it is running. Nothing is started."""
    port, _ = (temporal_folder(home) / _PORTS_FILE).read_text().split()
    return f"{LOOPBACK}:{port}"


def temporal_folder(home: Path) -> Path:
    return home.absolute() / "temporal"


class _Temporal(Server):
    title = "Temporal"
    # Its own shutdown idles for seconds, for a cluster's sake. Whatever it acknowledged is committed already.
    grace_seconds = 0.1

    def __init__(self, folder: Path, programs: Path) -> None:
        super().__init__(folder, programs)
        self.environment["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
        self.environment["GOTRACEBACK"] = "none"  # So that the log of a crash ends with its reason.
        self._ports_file = self.folder / _PORTS_FILE

    def ports(self) -> list[int]:
        """The ports of the service and of its UI, as last chosen for this home."""
        saved = self._ports_file.read_text().split() if self._ports_file.exists() else ()
        return [int(port) for port in saved or USUAL_PORTS]

    @contextmanager
    def start(self) -> Iterator[None]:
        with ExitStack() as serving:
            self._start_within(serving)
            yield

    def is_ready(self, pid: int) -> bool:
        # An answer alone could come from another home's server that took the port first.
        return _listening_ports(pid) >= set(self.ports()) and self._operate("namespace", "describe")

    # Another program can take a port between our choosing it and Temporal's binding it. Temporal then dies
    # in several ways, not all of which name the cause.
    @retry(
        retry=retry_if_exception_type(StackError),
        stop=stop_after_attempt(5) | stop_after_delay(30),
        reraise=True,
    )
    def _start_within(self, serving: ExitStack) -> None:
        serving.close()  # The server of a failed attempt may still be up.
        # Temporal takes any file for a complete database, even one that an interrupted first start left.
        unfinished = self.folder / "first-start-unfinished"
        if unfinished.exists() or not (self.folder / DATABASE_FILE).exists():
            unfinished.touch()
            for file in self.folder.glob(f"{DATABASE_FILE}*"):
                file.unlink()
        serving.enter_context(self._serve_on_free_ports())
        if unfinished.exists():
            self._set_retention()
            unfinished.unlink()

    def _serve_on_free_ports(self) -> AbstractContextManager[None]:
        # Clients that already have its address would not follow it to another.
        port, ui_port = self.ports() if self.has_clients else _free_ports(self.ports())
        self._ports_file.write_text(f"{port} {ui_port}\n")
        argv: list[str | Path] = [
            *(self.programs / "temporal", "server", "start-dev"),
            f"--ip={LOOPBACK}",
            f"--port={port}",
            f"--ui-port={ui_port}",
            f"--db-filename={DATABASE_FILE}",
            "--sqlite-pragma=journal_mode=WAL",
            # A power cut can then lose its last moments, but not damage it. The sweep finds that work again.
            "--sqlite-pragma=synchronous=NORMAL",
            "--dynamic-config-value=matching.enableFairness=true",
            # A worker with a free slot then takes its workflow's next step itself, without a trip through the queue.
            "--dynamic-config-value=system.enableActivityEagerExecution=true",
        ]
        return self.serve(argv, cwd=self.folder)

    def _set_retention(self) -> None:
        if not self._operate("namespace", "update", f"--retention={RETENTION}"):
            raise error_with_log("Temporal did not accept its retention period.", self.log)

    def _operate(self, *command: str) -> bool:
        target = [f"--address={LOOPBACK}:{self.ports()[0]}", "--namespace=default", "--command-timeout=10s"]
        return self.succeeds([self.programs / "temporal", "operator", *command, *target])


def _listening_ports(pid: int) -> set[int]:
    with suppress(psutil.Error):
        connections = psutil.Process(pid).net_connections("tcp4")
        return {each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN}
    return set()


def _free_ports(preferred: Sequence[int]) -> list[int]:
    """Each preferred port if it is free, and any free port in its place if not."""
    with ExitStack() as held:
        return [held.enter_context(_listen(port)).getsockname()[1] for port in preferred]


def _listen(preferred: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, preferred))
    except OSError:
        return socket.create_server((LOOPBACK, 0))
