"""Backups. Postgres holds all that matters: Temporal's state is rebuilt from it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterwit.runtime.database import database_url, explaining_database_errors
from afterwit.runtime.drafts import drafting
from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import child_process
from afterwit.runtime.stack.postgres import PROGRAMS, data_folder
from afterwit.store.inspection import conninfo_and_password, has_tables
from afterwit.store.migrations import lone_transaction, migrate, schema_locked, schema_version

# Roles differ between servers, and only an extension's owner may comment on it.
_PORTABLE = ("--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces")


def back_up(settings: Settings, file: Path) -> None:
    """One consistent snapshot. The file appears only once it is whole, and only its owner can read it."""
    if not (settings.database_url or os.path.lexists(data_folder(settings.home))):
        raise StartupError(f"There is nothing to back up in {settings.home} (AFTERWIT_HOME).")
    with explaining_database_errors(), _new_private_file(file) as draft, database_url(settings) as url:
        with lone_transaction(url) as connection:
            if schema_version(connection) is None:
                raise StartupError("There is nothing to back up: the database has no tables of Afterwit's.")
        _run(settings, url, "pg_dump", "--format=custom", "--enable-row-security", "--file", draft)


def restore(settings: Settings, file: Path) -> None:
    """All of the backup or none of it, which is then brought to this program's schema."""
    with explaining_database_errors():
        _require_backup(settings, file)
        with database_url(settings) as url:
            with schema_locked(url) as connection:
                if has_tables(connection):
                    raise StartupError(
                        "The database already has tables, and a restore overwrites nothing. "
                        "Set AFTERWIT_HOME to a new folder, or AFTERWIT_DATABASE_URL to an empty database."
                    )
                _run(settings, url, "pg_restore", "--single-transaction", *_PORTABLE, "--", file)
            migrate(url)


def _require_backup(settings: Settings, file: Path) -> None:
    if not (file.is_file() and os.access(file, os.R_OK)):
        raise StartupError(f"{file} is not a file that can be read.")
    program = PROGRAMS.installed_in(settings.cache) / "pg_restore"
    contents = subprocess.run([program, "--list", "--", file], capture_output=True).stdout
    if not all(table in contents for table in (b" alembic_version ", b" episodes ")):
        raise StartupError(f"{file} is not a file that `afterwit backup` wrote.")


@contextmanager
def _new_private_file(path: Path) -> Iterator[Path]:
    if os.path.lexists(path):
        raise StartupError(f"{path} exists, and a backup overwrites nothing. Choose another name.")
    try:
        with drafting(path, 0o600) as draft:
            yield draft
    except OSError as error:
        raise StartupError(f"Cannot write {path}: {error.strerror}.") from error


def _run(settings: Settings, url: str, program: str, *arguments: str | Path) -> None:
    conninfo, password = conninfo_and_password(url)
    argv = [
        PROGRAMS.installed_in(settings.cache) / program,
        "--no-password",
        "--dbname",
        conninfo,
        *arguments,
    ]
    environment = os.environ | ({"PGPASSWORD": password} if password else {})
    with child_process(argv, env=environment, stderr=subprocess.PIPE) as process:
        _, complaint = process.communicate()
    if process.returncode != 0:
        reason = complaint.decode(errors="replace").partition("\n")[0]
        raise StartupError(f"Nothing was written. {reason or f'{program} was stopped.'}")
