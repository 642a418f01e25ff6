"""Brings a database to the schema that this program needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import Script, ScriptDirectory
from sqlalchemy import Connection, NullPool, create_engine, exc, func, select

from afterwit.store.database import DatabaseUnavailableError, psycopg_url
from afterwit.store.isolation import EVERY_TENANT, TENANT_SETTING

SCRIPTS = Path(__file__).parent
_MIGRATION_LOCK = 0x4166746572776974


class MigrationError(Exception):
    """The database is as it was. The message says why, and what to do."""


def migrate(url: str) -> list[str]:
    """Applies and names the migrations that are due. They commit together or not at all; replicas take turns."""
    config = Config()
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    with schema_locked(url) as connection:
        # Or a migration that changes rows would find none.
        connection.execute(select(func.set_config(TENANT_SETTING, EVERY_TENANT, True)))
        config.attributes["connection"] = connection
        due = due_migrations(connection)
        for script in due:
            try:
                command.upgrade(config, script.revision)
            except Exception as error:
                raise MigrationError(
                    f"Migration {_name(script)} failed, and the database is unchanged: {_reason(error)}"
                ) from error
    return [_name(script) for script in due]


def schema_version(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def due_migrations(connection: Connection) -> list[Script]:
    """Oldest first. A schema that this program does not know is refused."""
    scripts = list(ScriptDirectory(SCRIPTS).walk_revisions())[::-1]
    known = [None, *(script.revision for script in scripts)]
    if (version := schema_version(connection)) not in known:
        raise MigrationError(
            f"The database has schema {version}, which is newer than this program's {known[-1]}. "
            "Upgrade Afterwit, or restore a backup from before the database was upgraded."
        )
    return scripts[known.index(version) :]


@contextmanager
def schema_locked(url: str) -> Iterator[Connection]:
    """Until this transaction ends, no other process migrates, and so none starts."""
    with lone_transaction(url) as connection:
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        yield connection


@contextmanager
def lone_transaction(url: str) -> Iterator[Connection]:
    """As the login role, and outside the pool, whose connections need the schema to be there."""
    engine = create_engine(
        psycopg_url(url),
        poolclass=NullPool,
        isolation_level="READ COMMITTED",  # Whoever waited for the lock must see what its holder did.
        connect_args={"connect_timeout": 5},
    )
    try:
        with engine.begin() as connection:
            yield connection
    except exc.DBAPIError as error:
        raise DatabaseUnavailableError(_reason(error)) from error


def _name(script: Script) -> str:
    return f"{script.revision} ({Path(script.path).stem})"


def _reason(error: Exception) -> str:
    """Without users' text, which Postgres quotes in a data error and in the later lines of any other."""
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if isinstance(error, exc.DBAPIError) and not isinstance(error, exc.DataError):
        return str(cause).partition("\n")[0]
    return type(cause).__name__
