from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, func, insert, or_, select, update

from afterwit.models import ApiKey, ApiKeyIn, Permission
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.tables import api_keys

_USE_RESOLUTION = timedelta(minutes=1)
_BINDING = (api_keys.c.bound_agent_id.label("agent_id"), api_keys.c.bound_user_id.label("user_id"))
_BY_SECRET = select(
    api_keys.c.id,
    api_keys.c.tenant_id,
    api_keys.c.permissions,
    *_BINDING,
    api_keys.c.expires_at <= func.now(),
    or_(api_keys.c.last_used_at.is_(None), api_keys.c.last_used_at < func.now() - _USE_RESOLUTION),
).where(api_keys.c.secret_hash == bindparam("secret_hash"))


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    tenant_id: str
    permissions: frozenset[str]
    agent_id: str | None
    user_id: str | None
    has_expired: bool


def use(connection: Connection, secret_hash: str) -> Key | None:
    row = connection.execute(_BY_SECRET, {"secret_hash": secret_hash}).first()
    if row is None:
        return None
    key_id, tenant_id, permissions, agent_id, user_id, has_expired, last_use_is_stale = row
    if last_use_is_stale and not has_expired:
        connection.execute(update(api_keys).where(api_keys.c.id == key_id).values(last_used_at=func.now()))
    return Key(key_id, tenant_id, frozenset(permissions), agent_id, user_id, bool(has_expired))


def add(tx: Tx, request: ApiKeyIn, permissions: Sequence[Permission], secret_hash: str) -> str:
    key_id = new_id("key")
    tx.connection.execute(
        insert(api_keys).values(
            id=key_id,
            tenant_id=tx.tenant_id,
            name=request.name,
            permissions=permissions,
            secret_hash=secret_hash,
            expires_at=request.expires_at,
            bound_agent_id=request.agent_id,
            bound_user_id=request.user_id,
        )
    )
    return key_id


def page(tx: Tx, *, limit: int, after: str | None) -> list[ApiKey]:
    query = select(api_keys, api_keys.c.permissions.label("scopes"), *_BINDING).where(tx.owns(api_keys))
    query = query.where(api_keys.c.id > (after or "")).order_by(api_keys.c.id).limit(limit)
    return [ApiKey.model_validate(row, from_attributes=True) for row in tx.connection.execute(query)]


def remove(tx: Tx, key_id: str) -> bool:
    return bool(
        tx.connection.execute(delete(api_keys).where(tx.owns(api_keys), api_keys.c.id == key_id)).rowcount
    )


def remove_bound_to(tx: Tx, user_id: str) -> Sequence[str]:
    statement = delete(api_keys).where(tx.owns(api_keys), api_keys.c.bound_user_id == user_id)
    return tx.connection.scalars(statement.returning(api_keys.c.id)).all()
