"""Callers who bring a token from an OpenID Connect issuer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jwt
from pydantic import TypeAdapter, ValidationError

from afterwit.api.signing_keys import ALGORITHMS, SigningKeys
from afterwit.models import Permission
from afterwit.models.fields import TenantId, UserId
from afterwit.service.access import Caller
from afterwit.service.errors import ForbiddenError, UnauthenticatedError

_CLOCK_SKEW_SECONDS = 30
_PERMISSIONS = {f"{prefix}{each}": each for prefix in ("", "afterwit.", "myelinate.") for each in Permission}
_TENANT_ID, _SUBJECT = TypeAdapter[str](TenantId), TypeAdapter[str](UserId)


@dataclass(frozen=True)
class Issuer:
    name: str
    audience: str
    tenant_claim: str
    keys: SigningKeys

    async def caller(self, token: str) -> Caller:
        claims = await self._verified(token)
        try:
            subject = _SUBJECT.validate_python(claims["sub"])
        except ValidationError:
            raise UnauthenticatedError("The token's `sub` must be text of 1 to 256 characters.") from None
        try:
            tenant_id = _TENANT_ID.validate_python(claims.get(self.tenant_claim))
        except ValidationError:
            raise ForbiddenError(f"The token's `{self.tenant_claim}` claim must name a tenant.") from None
        return Caller(tenant_id, f"oidc:{subject}", permissions_in(claims))

    async def _verified(self, token: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in ALGORITHMS:
                raise UnauthenticatedError(f"The token must be signed with one of {', '.join(ALGORITHMS)}.")
            return jwt.decode(
                token,
                await self.keys.find(header.get("kid"), header["alg"]),
                ALGORITHMS,
                audience=self.audience,
                issuer=self.name,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "sub"]},
            )
        except jwt.PyJWTError as error:
            # Its message may quote the token.
            raise UnauthenticatedError(f"The token is refused ({type(error).__name__}).") from None


def permissions_in(claims: Mapping[str, Any]) -> frozenset[str]:
    """Issuers differ in where they put them."""
    realm = claims.get("realm_access")
    grants = (
        claims.get("scp") or claims.get("scope"),
        claims.get("roles"),
        claims.get("permissions"),
        realm.get("roles") if isinstance(realm, dict) else None,
    )
    lists = [grant.split() if isinstance(grant, str) else grant for grant in grants]
    names = [name for each in lists if isinstance(each, list) for name in each]
    return frozenset(permission for name, permission in _PERMISSIONS.items() if name in names)
