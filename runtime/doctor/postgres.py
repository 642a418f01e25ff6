"""Checks of Postgres, from the connection to the isolation of tenants."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from afterwit.runtime.doctor.results import START_IT, CheckFailedError, CheckResult, in_turn
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack.postgres import local_postgres_url, postgres_folder
from afterwit.runtime.stack.server import LOG_FILE, is_running
from afterwit.store import inspection
from afterwit.store.database import DatabaseUnavailableError
from afterwit.store.migrations import MigrationError, due_migrations, lone_transaction, schema_version


def check_postgres(settings: Settings) -> Iterator[CheckResult]:
    checks = {
        "Postgres": _connection,
        "pgvector": _pgvector,
        "schema": _schema,
        "row-level security": _isolation,
    }
    return in_turn({name: partial(check, settings) for name, check in checks.items()})


def _connection(settings: Settings) -> str:
    with _url(settings) as url, lone_transaction(url) as connection:
        return f"Version {inspection.server_version(connection)} answers."


def _pgvector(settings: Settings) -> str:
    with _url(settings) as url, lone_transaction(url) as connection:
        if version := inspection.pgvector_version(connection):
            return f"Version {version} is in the database."
    raise CheckFailedError(
        "The database lacks the extension.",
        "Install pgvector on the server, and as a superuser run CREATE EXTENSION vector in this database.",
    )


def _schema(settings: Settings) -> str:
    with _url(settings) as url, lone_transaction(url) as connection:
        version = schema_version(connection)
        try:
            due = due_migrations(connection)
        except MigrationError as error:
            raise CheckFailedError(f"Version {version} is unknown to this program.", str(error)) from None
    if due:
        raise CheckFailedError(
            f"This program needs version {due[-1].revision}, and the database has {version or 'none'}.",
            "Run `afterwit migrate`.",
        )
    return f"Version {version} is current."


def _isolation(settings: Settings) -> str:
    with _url(settings) as url, lone_transaction(url) as connection:
        if inspection.role_bypasses_policies(connection):
            raise CheckFailedError("The role bypasses it.", "As a superuser, run ALTER ROLE ... NOBYPASSRLS.")
        if tables := inspection.unprotected_tables(connection):
            raise CheckFailedError(
                f"It is not in force on {', '.join(tables)}.",
                "For each, run ALTER TABLE ... ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY.",
            )
    return "It is in force on every table."


@contextmanager
def _url(settings: Settings) -> Iterator[str]:
    try:
        if settings.database_url:
            yield settings.database_url.get_secret_value()
        elif is_running(postgres_folder(settings.home)):
            with local_postgres_url(settings.home) as url:
                yield url
        else:
            raise CheckFailedError(f"The local one in {settings.home} is not running.", START_IT)
    except DatabaseUnavailableError as error:
        advice = (
            "Check that Postgres is up, and the host, role, password and database in AFTERWIT_DATABASE_URL."
            if settings.database_url
            else f"Read {postgres_folder(settings.home) / LOG_FILE}."
        )
        raise CheckFailedError(str(error), advice) from None
