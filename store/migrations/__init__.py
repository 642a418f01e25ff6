"""Brings a database to the schema that this program needs."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import NullPool, create_engine, exc, func, select

from afterwit.store.database import DatabaseUnavailableError, psycopg_url
from afterwit.store.isolation import EVERY_TENANT, TENANT_SETTING

_MIGRATION_LOCK = 0x4166746572776974


def migrate(url: str) -> None:
    """All migrations commit together or not at all, and replicas take turns."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    engine = create_engine(psycopg_url(url), poolclass=NullPool, connect_args={"connect_timeout": 5})
    try:
        with engine.begin() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            # Or a migration that changes rows would find none.
            connection.execute(select(func.set_config(TENANT_SETTING, EVERY_TENANT, True)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except exc.OperationalError as error:
        raise DatabaseUnavailableError(str(error.orig)) from error
