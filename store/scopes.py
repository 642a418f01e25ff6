"""A scope is what one agent knows for all its users, or for one.

Its version counts its changes, and its row is the lock that every writer takes, by `advance`. A row that is
written bears the new version as its `revision`, so an index catches up by reading the revisions after its own.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    bindparam,
    cast,
    extract,
    false,
    func,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from afterwit.models.fields import SHARED_AGENT
from afterwit.store.database import Tx
from afterwit.store.records import Profile
from afterwit.store.tables import EVERYONE, scopes
from afterwit.store.tables.columns import Id
from afterwit.store.types import Vector


class ScopeKey(NamedTuple):
    agent_id: str
    user_id: str = EVERYONE

    @classmethod
    def of(cls, agent_id: str, user_id: str | None) -> "ScopeKey":
        return cls(agent_id, user_id or EVERYONE)


class ScopeState(NamedTuple):
    version: int
    purged_at: int
    """The version at which it last lost rows."""
    profile: Profile | None
    pack_id: str | None
    holdout_rate: float | None


@dataclass(frozen=True, slots=True)
class Searchable:
    """The columns by which a row is found."""

    terms: str
    embedding: Vector | None
    embedding_model: str | None

    def columns(self, revision: int) -> dict[str, object]:
        return {
            "terms": self.terms,
            "embedding": self.embedding,
            "embedding_model": self.embedding_model,
            "revision": revision,
        }


def is_comparable(table: Table, to: Searchable) -> ColumnElement[bool]:
    if to.embedding is None:
        return false()
    return (table.c.embedding_model == to.embedding_model) & (
        func.vector_dims(table.c.embedding) == len(to.embedding)
    )


# A scope that is erased and then written again must be ahead of any index that still holds the old one.
_MICROSECONDS = cast(extract("epoch", func.now()) * 1_000_000, BigInteger)
_NEW = {"version": _MICROSECONDS, "purged_at_version": _MICROSECONDS}
_VISIBLE = select(
    scopes.c.agent_id,
    scopes.c.user_id,
    scopes.c.version,
    scopes.c.purged_at_version,
    scopes.c.profile,
    scopes.c.pack_id,
    scopes.c.holdout_rate,
).where(
    scopes.c.tenant_id == bindparam("tenant_id"),
    scopes.c.agent_id.in_([bindparam("agent_id"), SHARED_AGENT]),
    scopes.c.user_id.in_([bindparam("user_id"), EVERYONE]),
)


def visible_from(tx: Tx, scope: ScopeKey) -> dict[ScopeKey, ScopeState]:
    """The scopes that hold anything for this agent and user."""
    rows = tx.connection.execute(_VISIBLE, {"tenant_id": tx.tenant_id, **scope._asdict()})
    return {ScopeKey(agent, user): ScopeState(*state) for agent, user, *state in rows}


def advance(tx: Tx, keys: Iterable[ScopeKey]) -> dict[ScopeKey, int]:
    """Locks the scopes until the transaction ends, and gives the revision for what it writes in each.

    The lock makes revisions commit in order, so an index that has read up to one has missed none before it.
    Scopes are always locked in sorted order, which rules out deadlock.
    """
    rows = [{"tenant_id": tx.tenant_id, **key._asdict(), **_NEW} for key in sorted(set(keys))]
    if not rows:
        return {}
    statement = insert(scopes).values(rows)
    bumped = tx.connection.execute(
        statement.on_conflict_do_update(
            constraint=scopes.primary_key, set_={"version": scopes.c.version + 1}
        ).returning(scopes.c.agent_id, scopes.c.user_id, scopes.c.version)
    )
    return {ScopeKey(agent, user): version for agent, user, version in bumped}


def advance_one(tx: Tx, key: ScopeKey) -> int:
    return advance(tx, [key])[key]


def advance_existing(tx: Tx, key: ScopeKey) -> int | None:
    """For work that began before its user may have been erased, and must not bring their id back."""
    statement = update(scopes).where(tx.owns(scopes, key.agent_id), scopes.c.user_id == key.user_id)
    return tx.connection.scalars(
        statement.values(version=scopes.c.version + 1).returning(scopes.c.version)
    ).first()


def mark_purged(tx: Tx, key: ScopeKey) -> None:
    """Has indexes load the scope anew: the rows that changed cannot show them that one is gone."""
    _set(tx, key, purged_at_version=scopes.c.version)


def purged_at(tx: Tx, key: ScopeKey) -> int | None:
    return state.purged_at if (state := _state(tx, key)) else None


def purged_versions(tx: Tx, keys: Collection[ScopeKey]) -> dict[ScopeKey, int]:
    """`purged_at` for many scopes at once, leaving out those that do not exist."""
    lists = (literal(list(each), ARRAY(Id)) for each in zip(*keys, strict=True))
    wanted = func.unnest(*lists).table_valued(*ScopeKey._fields).render_derived()
    key = (scopes.c.agent_id, scopes.c.user_id)
    query = select(*key, scopes.c.purged_at_version).where(tx.owns(scopes), tuple_(*key).in_(select(wanted)))
    return {ScopeKey(agent, user): version for agent, user, version in tx.connection.execute(query)}


def profile(tx: Tx, key: ScopeKey) -> Profile | None:
    return state.profile if (state := _state(tx, key)) else None


def set_profile(tx: Tx, key: ScopeKey, profile: Profile | None) -> None:
    _set(tx, key, profile=profile)


def active_pack_id(tx: Tx, agent_id: str) -> str | None:
    return state.pack_id if (state := _state(tx, ScopeKey(agent_id))) else None


def set_active_pack(tx: Tx, agent_id: str, pack_id: str | None) -> None:
    _set(tx, ScopeKey(agent_id), pack_id=pack_id)


def set_holdout_rate(tx: Tx, agent_id: str, rate: float | None) -> None:
    advance_one(tx, ScopeKey(agent_id))
    _set(tx, ScopeKey(agent_id), holdout_rate=rate)


def _state(tx: Tx, key: ScopeKey) -> ScopeState | None:
    return visible_from(tx, key).get(key)


def _set(tx: Tx, key: ScopeKey, **values: object) -> None:
    where = (tx.owns(scopes, key.agent_id), scopes.c.user_id == key.user_id)
    tx.connection.execute(update(scopes).where(*where).values(values))
