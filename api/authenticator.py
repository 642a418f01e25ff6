"""From a token to its caller, within the rate limits. Every door that takes a token asks here."""

import secrets
from dataclasses import dataclass

from afterwit.api.gateway import Gateway
from afterwit.api.oidc import Issuer
from afterwit.api.rate_limit import RateLimit
from afterwit.service import access
from afterwit.service.access import Caller
from afterwit.service.errors import RateLimitedError, UnauthenticatedError


@dataclass(frozen=True)
class Authenticator:
    gateway: Gateway
    bootstrap_key: str | None
    issuer: Issuer | None
    by_actor: RateLimit
    failures_by_address: RateLimit

    async def caller(self, token: str | None, *, address: str | None, tenant_id: str | None = None) -> Caller:
        """`tenant_id` counts only for the bootstrap key. What the caller may do is for `Caller.require`."""
        try:
            caller = await self._identify(token, tenant_id)
        except UnauthenticatedError as error:
            # Asked only after a failure: good keys may share the address of a proxy.
            if self.failures_by_address.allows(address):
                raise
            raise RateLimitedError(f"Too many requests from this address have failed. {error}") from None
        if not self.by_actor.allows((caller.tenant_id, caller.actor)):
            raise RateLimitedError(f"The rate limit is {self.by_actor.per_minute:,} requests a minute.")
        return caller

    async def _identify(self, token: str | None, tenant_id: str | None) -> Caller:
        if not token:
            raise UnauthenticatedError("Send a key as `Authorization: Bearer <key>`.")
        if self.bootstrap_key and secrets.compare_digest(
            access.hash_secret(token), access.hash_secret(self.bootstrap_key)
        ):
            return Caller(access.checked_tenant_id(tenant_id), "bootstrap-admin")
        if token.startswith(access.KEY_PREFIX):
            return await self.gateway.run(access.authenticate, token)
        if self.issuer:
            return await self.issuer.caller(token)
        raise UnauthenticatedError(access.UNKNOWN_KEY)
