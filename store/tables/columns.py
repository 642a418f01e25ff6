"""What the tables have in common."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Integer,
    MetaData,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from afterwit.store.types import Embedding

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pk", "fk": "%(table_name)s_%(column_0_name)s_fk"}
)

EVERYONE = ""
"""The `user_id` of a row that belongs to no one user. Unlike NULL it can be part of a key."""
PENDING = text("stage IN ('recorded', 'harvested', 'reflected')")
AWAITS_MODEL = text("consultation IN ('waiting', 'compared')")
SET_ASIDE_BY_MODEL = text("consultation = 'set_aside'")
HARMED = text("harmed <> '{}'")
MARKED = text("(helped <> '{}' OR harmed <> '{}')")
UNEXPIRED = text("kept_since IS NOT NULL")
CURRENT = text("invalid_at IS NULL")

# Byte order compares fastest, and keeps ids in the order of their making under any locale.
Id = Text(collation="C")


def id_column(name: str = "id", *args: Any, nullable: bool = False, primary_key: bool = False) -> Column[str]:
    return Column(name, Id, *args, nullable=nullable, primary_key=primary_key)


def time_column(name: str, **options: Any) -> Column[Any]:
    return Column(name, DateTime(timezone=True), **options)


def now_column(name: str) -> Column[Any]:
    return time_column(name, nullable=False, server_default=func.now())


def kept_since_column() -> Column[Any]:
    """When the row's text arrived. NULL once retention has taken it out."""
    return time_column("kept_since", server_default=func.now())


def list_column(name: str) -> Column[Any]:
    return Column(name, ARRAY(Id), nullable=False, server_default="{}")


def owner_columns() -> list[Column[Any]]:
    return [id_column("tenant_id"), id_column("agent_id")]


def consulted_columns() -> list[Column[Any]]:
    return [
        id_column("consultation", nullable=True),
        Column("attempts", Integer, nullable=False, server_default="0"),
        Column("reason", Text),
    ]


def searchable_columns() -> list[Column[Any]]:
    return [
        Column("terms", Text, nullable=False),
        Column("embedding", Embedding),
        Column("embedding_model", Text),
        # The version of its scope at which the row last changed.
        Column("revision", BigInteger, nullable=False),
    ]
