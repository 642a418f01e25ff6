"""A private Postgres with pgvector, reached through a Unix socket in its data folder."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from afterwit.runtime.stack.errors import StackError, error_with_log
from afterwit.runtime.stack.programs import Programs
from afterwit.runtime.stack.server import Server

PROGRAMS = Programs("Postgres and pgvector", "postgres-18", ("postgresql 18.*", "pgvector >=0.8.1,<1"))
DATABASE = SUPERUSER = "afterwit"
PORT = "5432"  # Only names the socket.
UNPRIVILEGED_USER = "nobody"

SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "unix_socket_directories": ".",
    "unix_socket_permissions": "0700",
    "max_connections": "200",
    "shared_buffers": "64MB",  # The system caches the same pages, and can give that memory back.
    "io_method": "sync",  # Saves three worker processes.
    "jit": "off",
    "timezone": "UTC",
    "log_timezone": "UTC",
    # A failed statement, its error and the error's details can all quote users' text.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}

# Postgres is started inside its data folder. By this name it needs no right to enter the folders above.
_WORKING_FOLDER = "/proc/self/cwd" if sys.platform == "linux" else "."
# A socket's path has about 100 bytes at most, and clients split a host at commas and colons.
_USABLE_AS_HOST = re.compile(r"[\w ./-]{1,88}", re.ASCII)


@contextmanager
def local_postgres(home: Path, cache: Path) -> Iterator[str]:
    """Start this home's Postgres, or attach to it if it is running, and give its SQLAlchemy URL."""
    postgres = _Postgres(postgres_folder(home), PROGRAMS.installed_in(cache))
    with _as_host(postgres.data) as postgres.host, postgres.running():
        yield _url(postgres.host)


@contextmanager
def local_postgres_url(home: Path) -> Iterator[str]:
    """Where this home's Postgres answers if it is running. Nothing is started."""
    with _as_host(data_folder(home)) as host:
        yield _url(host)


def postgres_folder(home: Path) -> Path:
    return home.absolute() / "postgres"


def data_folder(home: Path) -> Path:
    return postgres_folder(home) / "data"


def _url(host: str) -> str:
    return f"postgresql+psycopg://{SUPERUSER}@/{DATABASE}?host={quote(host)}&port={PORT}"


class _Postgres(Server):
    title = "Postgres"
    grace_seconds = 30
    host: str

    @property
    def data(self) -> Path:
        return data_folder(self.folder.parent)

    @contextmanager
    def start(self) -> Iterator[None]:
        account = _unprivileged_account(self.programs) if os.geteuid() == 0 else {}
        if not self.data.exists():
            self._create_cluster(account)
        _hand_over(self.data, account)
        # Postgres would trust the pid in these, which may be another process's by now.
        for stale in ("postmaster.pid", f".s.PGSQL.{PORT}.lock"):
            (self.data / stale).unlink(missing_ok=True)
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        with self.serve(
            [self.programs / "postgres", "-D", _WORKING_FOLDER, *settings], cwd=self.data, **account
        ):
            yield

    def is_ready(self, pid: int) -> bool:
        return self.succeeds([self.programs / "pg_isready", "-h", self.host, "-p", PORT, "-U", SUPERUSER])

    def _create_cluster(self, account: dict[str, Any]) -> None:
        partial = self.data.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(mode=0o700)
        _hand_over(partial, account)

        def run(program: str, *arguments: str, sql: str = "") -> None:
            argv: list[str | Path] = [self.programs / program, *arguments]
            with self.spawn(argv, cwd=partial, stdin=subprocess.PIPE, **account) as process:
                process.communicate(sql.encode())
            if process.returncode != 0:
                raise error_with_log("Postgres could not create its database.", self.log)

        run(
            "initdb",
            f"--pgdata={_WORKING_FOLDER}",
            f"--username={SUPERUSER}",
            "--auth-local=trust",  # The folder's permissions decide who may connect.
            "--auth-host=reject",
            "--encoding=UTF8",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            "--no-instructions",
        )
        create_database = f"CREATE DATABASE {DATABASE}"
        run(
            "postgres",
            "--single",
            "-D",
            _WORKING_FOLDER,
            "--exit_on_error=on",
            "postgres",
            sql=create_database,
        )
        partial.rename(self.data)


def _unprivileged_account(programs: Path) -> dict[str, Any]:
    """`Popen` options for the user who runs Postgres in place of root, whom it refuses."""
    user = pwd.getpwnam(UNPRIVILEGED_USER)
    account: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def can_run_postgres() -> bool:
        return subprocess.run(["test", "-x", programs / "postgres"], **account).returncode == 0

    cache = programs.parent.parent
    if not can_run_postgres():
        cache.chmod(cache.stat().st_mode | stat.S_IXOTH)
    if not can_run_postgres():
        raise StackError(
            f"Postgres refuses to run as root, and the user {UNPRIVILEGED_USER!r} cannot run the programs in "
            f"{cache}. Set AFTERWIT_CACHE to a folder that every user can reach, or unset it."
        )
    return account


def _hand_over(folder: Path, account: dict[str, Any]) -> None:
    """Give the account a folder that root has just made, or has restored from a backup."""
    if account and folder.stat().st_uid == 0:
        for path in [*folder.rglob("*"), folder]:  # The folder last, as it marks the job done.
            os.lchown(path, account["user"], account["group"])


@contextmanager
def _as_host(folder: Path) -> Iterator[str]:
    """A name by which clients can reach the socket in a folder: its path, or else a short link to it."""
    if _USABLE_AS_HOST.fullmatch(str(folder)):
        yield str(folder)
        return
    with tempfile.TemporaryDirectory(prefix="afterwit-", dir="/tmp") as private:  # TMPDIR may be long too.
        link = Path(private, "postgres")
        link.symlink_to(folder)
        yield str(link)
