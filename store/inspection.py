"""What Postgres says about itself, and how its own client programs reach it."""

from psycopg.conninfo import make_conninfo
from sqlalchemy import Connection, inspect, text

from afterwit.store.database import psycopg_url
from afterwit.store.isolation import EVERY_TENANT, TENANT_SETTING
from afterwit.store.tables import metadata


def server_version(connection: Connection) -> str:
    return ".".join(map(str, connection.dialect.server_version_info or ()))


def pgvector_version(connection: Connection) -> str | None:
    version: str | None = connection.scalar(
        text("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    )
    return version


def has_tables(connection: Connection) -> bool:
    return bool(inspect(connection).get_table_names())


def unprotected_tables(connection: Connection) -> list[str]:
    """Those whose row-level security is off, or spares their owner."""
    protected = connection.scalars(
        text(
            "SELECT relname FROM pg_class"
            " WHERE pg_table_is_visible(oid) AND relrowsecurity AND relforcerowsecurity"
        )
    )
    return sorted(set(metadata.tables).difference(protected))


def role_bypasses_policies(connection: Connection) -> bool:
    """A superuser does not count, since the pool gives up its rights."""
    bypasses = text("SELECT rolbypassrls AND NOT rolsuper FROM pg_roles WHERE rolname = current_user")
    return bool(connection.scalar(bypasses))


def conninfo_and_password(url: str) -> tuple[str, str | None]:
    """For a program that must see every tenant. The password is apart, as anyone can read its arguments."""
    parsed = psycopg_url(url)
    _, parameters = parsed.get_dialect()().create_connect_args(parsed)
    password = parameters.pop("password", None)
    parameters["options"] = f"{parameters.get('options', '')} -c {TENANT_SETTING}={EVERY_TENANT}"
    return make_conninfo(**parameters), password
