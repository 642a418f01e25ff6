"""Sign-ins to the console, and the links that start them. Each is found by the hash of its token."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from afterwit.store.database import Tx
from afterwit.store.tables import sessions

_ROW = sessions.c


def add(tx: Tx, token_hash: str, sealed: str, lifetime: timedelta, *, is_link: bool) -> None:
    row = {"token_hash": token_hash, "sealed": sealed, "is_link": is_link}
    tx.connection.execute(
        insert(sessions).values(tenant_id=tx.tenant_id, expires_at=func.now() + lifetime, **row)
    )


def find(connection: Connection, token_hash: str) -> tuple[str, str] | None:
    """Its tenant, and its sealed key."""
    query = select(_ROW.tenant_id, _ROW.sealed).where(_is_live(token_hash), ~_ROW.is_link)
    return connection.execute(query).first()


def take_link(connection: Connection, token_hash: str) -> tuple[str, str] | None:
    """Like `find`, but only one caller gets it."""
    statement = delete(sessions).where(_is_live(token_hash), _ROW.is_link)
    return connection.execute(statement.returning(_ROW.tenant_id, _ROW.sealed)).first()


def remove(connection: Connection, token_hash: str) -> None:
    connection.execute(delete(sessions).where(_ROW.token_hash == token_hash))


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(sessions).where(_ROW.expires_at <= func.now()))


def _is_live(token_hash: str) -> ColumnElement[bool]:
    return (_ROW.token_hash == token_hash) & (_ROW.expires_at > func.now())
