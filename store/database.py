"""The connection pool, and the tenant-bound handle that every query takes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from select import POLLIN, poll
from typing import Any

from pgvector.psycopg import register_vector
from psycopg.errors import ProgramLimitExceeded
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    exc,
    make_url,
    select,
)

from afterwit.store.isolation import EVERY_TENANT, act_for, submit_to_policies

_POOL_ACROSS_TENANTS = 6


class DatabaseUnavailableError(Exception):
    """Postgres could not do the work just now; the same work may succeed later."""


@dataclass(frozen=True, slots=True)
class Tx:
    connection: Connection
    tenant_id: str

    def savepoint(self) -> AbstractContextManager[object]:
        return self.connection.begin_nested()

    def owns(self, table: Table, agent_id: str | None = None) -> ColumnElement[bool]:
        tenant = table.c.tenant_id == self.tenant_id
        return tenant if agent_id is None else tenant & (table.c.agent_id == agent_id)


def psycopg_url(url: str) -> URL:
    return make_url(url).set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: str, *, pool_size: int) -> None:
        self._tenants = _engine(url, pool_size)
        # A pool of its own, or checking a key would reset the tenant of a connection that the request then needs.
        self._every_tenant = _engine(url, min(pool_size, _POOL_ACROSS_TENANTS))

    @contextmanager
    def transaction(self, tenant_id: str) -> Iterator[Tx]:
        with self.autocommit(tenant_id) as tx:
            tx.connection.execution_options(isolation_level="READ COMMITTED")
            with tx.connection.begin():
                yield tx

    @contextmanager
    def autocommit(self, tenant_id: str) -> Iterator[Tx]:
        """For reads and one-statement writes, which need no round trips for BEGIN and COMMIT."""
        with _connect(self._tenants, tenant_id) as connection:
            yield Tx(connection, tenant_id)

    def across_tenants(self) -> AbstractContextManager[Connection]:
        """For what comes before a tenant is known, such as whose key this is or who has work."""
        return _connect(self._every_tenant, EVERY_TENANT)

    def ping(self) -> None:
        with self.across_tenants() as connection:
            connection.execute(select(1))

    def close(self) -> None:
        self._tenants.dispose()
        self._every_tenant.dispose()


def _engine(url: str, pool_size: int) -> Engine:
    engine = create_engine(
        psycopg_url(url),
        isolation_level="AUTOCOMMIT",
        pool_size=pool_size,
        max_overflow=0,
        pool_use_lifo=True,
        hide_parameters=True,
        connect_args={"connect_timeout": 5},
    )
    event.listen(engine, "connect", _prepare, insert=True)
    event.listen(engine, "checkout", _replace_if_closed)
    return engine


@contextmanager
def _connect(engine: Engine, tenant_id: str) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            act_for(connection, tenant_id)
            yield connection
    except (exc.OperationalError, exc.TimeoutError) as error:
        if isinstance(error, exc.OperationalError) and isinstance(error.orig, ProgramLimitExceeded):
            raise  # The same work would fail the same way.
        raise DatabaseUnavailableError("the database is unavailable") from error


def _prepare(connection: Any, _: object) -> None:
    connection.autocommit = True
    connection.execute("SET TIME ZONE 'UTC'")
    register_vector(connection)
    submit_to_policies(connection)


def _replace_if_closed(connection: Any, *_: object) -> None:
    """Postgres writes to an idle connection only to close it. Unlike a ping, looking costs no round trip."""
    socket = poll()
    socket.register(connection.fileno(), POLLIN)
    if socket.poll(0):
        raise exc.DisconnectionError
