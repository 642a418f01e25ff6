"""A session stands for the key that was used to sign in, so the key's scopes, expiry and revocation still hold.

The key is stored encrypted under the session's token, which only the browser has. So neither a cookie nor
the database alone gives it away, and replicas need no secret in common.
"""

import base64
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from cryptography.fernet import Fernet

from afterwit.service.access import Caller, hash_secret
from afterwit.service.core import Core
from afterwit.store import audit, sessions
from afterwit.store.database import Tx

SESSION_LIFETIME = timedelta(hours=12)
LINK_LIFETIME = timedelta(hours=1)


@dataclass(frozen=True)
class Credential:
    key: str = field(repr=False)
    """Or an OIDC token."""
    tenant_id: str | None


def open_session(core: Core, caller: Caller, key: str) -> str:
    """Gives the session's token."""
    with core.database.transaction(caller.tenant_id) as tx:
        audit.note(tx, caller.actor, "console.signed_in", caller.tenant_id)
        return _add(tx, key, SESSION_LIFETIME, is_link=False)


def read_session(core: Core, token: str) -> Credential | None:
    with core.database.across_tenants() as connection:
        return _unsealed(token, sessions.find(connection, hash_secret(token)))


def close_session(core: Core, token: str) -> None:
    with core.database.across_tenants() as connection:
        sessions.remove(connection, hash_secret(token))


def issue_link(core: Core, tenant_id: str, key: str) -> str:
    """Gives a token that can be exchanged for a session, once."""
    with core.database.transaction(tenant_id) as tx:
        return _add(tx, key, LINK_LIFETIME, is_link=True)


def redeem_link(core: Core, token: str) -> Credential | None:
    with core.database.across_tenants() as connection:
        return _unsealed(token, sessions.take_link(connection, hash_secret(token)))


def _add(tx: Tx, key: str, lifetime: timedelta, *, is_link: bool) -> str:
    token = secrets.token_urlsafe(32)
    sealed = _cipher(token).encrypt(key.encode()).decode()
    sessions.add(tx, hash_secret(token), sealed, lifetime, is_link=is_link)
    return token


def _unsealed(token: str, found: tuple[str, str] | None) -> Credential | None:
    if found is None:
        return None
    tenant_id, sealed = found
    return Credential(_cipher(token).decrypt(sealed).decode(), tenant_id)


def _cipher(token: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(token.encode(), b"seal", "sha256")))
