"""One server for each home: start it, or attach to the one that another process runs.

Three file locks decide which. The kernel releases them when their holders die, so none is ever stale.

- `start.lock` is held while starting or attaching, so that these never overlap.
- `running.lock` is inherited by the server's processes: it is free only once the last of them is gone.
- `owner.lock` is held by the process that started the server until it stops it. It names the server's pid.

If the server ends, because it died or its owner left, one of the processes that still use it starts it again.
"""

import fcntl
import logging
import os
import signal
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil
from filelock import FileLock

from afterwit.runtime.stack.errors import StackError, error_with_log, explaining_os_errors
from afterwit.runtime.stack.process import child_process

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 120  # Recovery after a crash can be slow.
POLL_SECONDS = 0.02
WATCH_SECONDS = 1
STOP_SIGNAL = signal.SIGINT  # On SIGTERM, Postgres would wait for its clients to leave.

LOG_FILE = "server.log"
_RUNNING_LOCK = "running.lock"


def is_running(folder: Path) -> bool:
    """Whether the server that keeps its files in this folder is up. Nothing is started."""
    try:
        with (folder / _RUNNING_LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


class Server(ABC):
    title: str
    grace_seconds: float

    def __init__(self, folder: Path, programs: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.log = self.folder / LOG_FILE
        # Nothing is inherited: the user's PG* and TEMPORAL_* variables are about other servers.
        self.environment = {"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C", "TZ": "UTC"}
        self.has_clients = False
        self._previous_log = self.folder / "previous.log"
        self._running_lock = self.folder / _RUNNING_LOCK
        self._owner_lock = self.folder / "owner.lock"
        self._inherited: list[int] = []

    @abstractmethod
    def start(self) -> AbstractContextManager[object]:
        """Run the server, through `serve`. No process of an earlier run is left by now."""

    @abstractmethod
    def is_ready(self, pid: int) -> bool: ...

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as owned:
            with self._explaining_os_errors():
                self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.folder.mkdir(mode=0o700, exist_ok=True)
            self._start_if(self._claim, owned)
            self.has_clients = True
            leaving = threading.Event()
            watcher = threading.Thread(target=self._keep_running, args=(owned, leaving), daemon=True)
            watcher.start()
            try:
                yield
            finally:
                leaving.set()
                watcher.join()

    @contextmanager
    def serve(self, argv: Sequence[str | Path], **options: Any) -> Iterator[None]:
        """Run the server's main program, as its owner, and wait until it is ready."""
        # A new file, since the owner of a server that was killed may still hold the old one.
        self._owner_lock.unlink(missing_ok=True)
        with self.spawn(argv, **options) as process, self._owner_lock.open("w") as owner_lock:
            fcntl.flock(owner_lock, fcntl.LOCK_EX)
            print(process.pid, file=owner_lock, flush=True)
            for _ in self._patiently("did not become ready"):
                if process.poll() is not None:
                    raise error_with_log(f"{self.title} stopped while starting.", self.log)
                if self.is_ready(process.pid):
                    break
            yield

    @contextmanager
    def spawn(self, argv: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Run a program that writes to the server's files."""
        with (
            self.log.open("ab") as log,
            child_process(
                argv,
                stop_signal=STOP_SIGNAL,
                grace_seconds=self.grace_seconds,
                env=self.environment,
                stdout=log,
                stderr=log,
                pass_fds=self._inherited,
                **options,
            ) as process,
        ):
            yield process

    def succeeds(self, argv: Sequence[str | Path]) -> bool:
        """Run one of the server's client programs."""
        return subprocess.run(argv, env=self.environment, capture_output=True).returncode == 0

    def _start_if(self, claim: Callable[[IO[str]], bool], owned: ExitStack) -> bool:
        with (
            self._explaining_os_errors(),
            FileLock(self.folder / "start.lock"),
            self._running_lock.open("a") as running_lock,
        ):
            if not claim(running_lock):
                return False
            owned.close()
            self._inherited = [running_lock.fileno()]
            self.log.touch()
            self.log.replace(self._previous_log)
            owned.enter_context(self.start())
            return True

    def _keep_running(self, owned: ExitStack, leaving: threading.Event) -> None:
        pause = WATCH_SECONDS
        while not leaving.wait(pause):
            try:
                if self._start_if(_try_lock, owned):
                    logger.warning(
                        "%s had stopped and was started again; see %s", self.title, self._previous_log
                    )
                pause = WATCH_SECONDS
            except StackError as error:
                logger.error("%s", error)
                pause = min(2 * pause, 60)

    def _explaining_os_errors(self) -> AbstractContextManager[None]:
        return explaining_os_errors(f"Cannot run {self.title} in {self.folder.parent} (AFTERWIT_HOME)")

    def _claim(self, running_lock: IO[str]) -> bool:
        """Wait until the server is ours to start (true) or is ready under a live owner (false)."""
        for _ in self._patiently(f"does not answer, yet a process still holds {self._running_lock}"):
            if _try_lock(running_lock):
                break
            with self._owner_lock.open("a+") as owner_lock:
                owner_lock.seek(0)
                pid = owner_lock.read()
                if pid and _try_lock(owner_lock):
                    self._stop_orphan(int(pid))
                elif pid and self.is_ready(int(pid)):
                    return False
        return True

    def _stop_orphan(self, pid: int) -> None:
        """Its watchdog normally does this, but may have been killed along with the owner."""
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # The id may have passed to an unrelated process.
            if str(self._running_lock.resolve()) in {file.path for file in process.open_files()}:
                process.send_signal(STOP_SIGNAL)

    def _patiently(self, failure: str) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(POLL_SECONDS)
        raise error_with_log(f"After {PATIENCE_SECONDS} s, {self.title} {failure}.", self.log)


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
