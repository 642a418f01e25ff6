"""Who is calling, and the keys by which callers are known."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from afterwit.models import ApiKey, ApiKeyIn, NewApiKey, Permission
from afterwit.models.fields import TenantId
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, ForbiddenError, NotFoundError, UnauthenticatedError
from afterwit.store import audit, keys

_TENANT_ID = TypeAdapter[str](TenantId)


@dataclass(frozen=True, slots=True)
class Caller:
    tenant_id: str
    actor: str
    permissions: frozenset[str] = frozenset(Permission)

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise ForbiddenError(f"This key lacks the `{permission}` scope.")


def authenticate(
    core: Core, token: str, *, bootstrap_key: str | None = None, tenant_id: str | None = None
) -> Caller:
    """Asks Postgres every time, so that a revoked key stops working at once on every replica."""
    secret_hash = _hash(token)
    if bootstrap_key and hmac.compare_digest(secret_hash, _hash(bootstrap_key)):
        return Caller(checked_tenant_id(tenant_id), "bootstrap-admin")
    with core.database.across_tenants() as connection:
        key = keys.use(connection, secret_hash)
    if key is None:
        raise UnauthenticatedError("The key is unknown or has been revoked.")
    return Caller(key.tenant_id, f"key:{key.id}", key.permissions)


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
    secret = f"aw_{secrets.token_urlsafe(32)}"
    with core.database.transaction(caller.tenant_id) as tx:
        key_id = keys.add(tx, request.name, permissions, _hash(secret))
        audit.note(tx, caller.actor, "key.created", key_id, scopes=permissions)
    return NewApiKey(id=key_id, key=secret, scopes=permissions)


def list_keys(core: Core, caller: Caller, *, limit: int, after: str | None) -> list[ApiKey]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return keys.page(tx, limit=limit, after=after)


def revoke_key(core: Core, caller: Caller, key_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        if not keys.remove(tx, key_id):
            raise NotFoundError("No such key.")
        audit.note(tx, caller.actor, "key.revoked", key_id)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
