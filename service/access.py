"""Who is calling, and the keys by which callers are known."""

import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from afterwit.models import ApiKey, ApiKeyIn, NewApiKey, Permission
from afterwit.models.fields import TenantId
from afterwit.service.bindings import Binding
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, ForbiddenError, NotFoundError, UnauthenticatedError
from afterwit.store import audit, keys

KEY_PREFIX = "aw_"
UNKNOWN_KEY = "The key is unknown or has been revoked."
_TENANT_ID = TypeAdapter[str](TenantId)


@dataclass(frozen=True, slots=True)
class Caller:
    tenant_id: str
    actor: str
    permissions: frozenset[str] = frozenset(Permission)
    binding: Binding = field(default_factory=Binding)

    def require(self, permission: Permission, *, confines: bool = False) -> None:
        """A bound key is refused, unless the route `confines` the request to the key's agent and user."""
        if permission not in self.permissions:
            raise ForbiddenError(f"This key lacks the `{permission}` scope.")
        if self.binding and not confines:
            raise ForbiddenError("This is not open to a key that is bound to an agent or a user.")


def authenticate(core: Core, secret: str) -> Caller:
    """Asks Postgres every time, so that a revoked key stops working at once on every replica."""
    with core.database.across_tenants() as connection:
        key = keys.use(connection, hash_secret(secret))
    if key is None:
        raise UnauthenticatedError(UNKNOWN_KEY)
    if key.has_expired:
        raise UnauthenticatedError("The key has expired.")
    return Caller(key.tenant_id, f"key:{key.id}", key.permissions, Binding(key.agent_id, key.user_id))


def checked_tenant_id(tenant_id: str | None) -> str:
    try:
        return _TENANT_ID.validate_python(tenant_id)
    except ValidationError:
        raise BadRequestError(
            "Name the tenant (X-Tenant-Id) with up to 64 letters, digits or ._:@- characters."
        ) from None


def create_key(core: Core, caller: Caller, request: ApiKeyIn) -> NewApiKey:
    if unknown := sorted(set(request.scopes) - set(Permission)):
        raise BadRequestError(f"Unknown scope {unknown[0][:40]!r}; the scopes are {', '.join(Permission)}.")
    permissions = [permission for permission in Permission if permission in request.scopes]
    if Binding(request.agent_id, request.user_id) and permissions != [Permission.learn]:
        raise BadRequestError("A key that is bound to an agent or a user can have only the `learn` scope.")
    if request.expires_at and request.expires_at <= datetime.now(UTC):
        raise BadRequestError("`expires_at` must lie in the future.")
    secret = f"{KEY_PREFIX}{secrets.token_urlsafe(32)}"
    with core.database.transaction(caller.tenant_id) as tx:
        key_id = keys.add(tx, request, permissions, hash_secret(secret))
        audit.note(tx, caller.actor, "key.created", key_id, scopes=permissions)
    return NewApiKey(
        id=key_id, key=secret, scopes=permissions, **request.model_dump(exclude={"name", "scopes"})
    )


def list_keys(core: Core, caller: Caller, *, limit: int, after: str | None) -> list[ApiKey]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return keys.page(tx, limit=limit, after=after)


def revoke_key(core: Core, caller: Caller, key_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        if not keys.remove(tx, key_id):
            raise NotFoundError("No such key.")
        audit.note(tx, caller.actor, "key.revoked", key_id)


def revoke_keys_of(core: Core, caller: Caller, user_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        for key_id in keys.remove_bound_to(tx, user_id):
            audit.note(tx, caller.actor, "key.revoked", key_id)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
