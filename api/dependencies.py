"""What a route asks for: the gateway, a caller with the right scope, a page of a list."""

from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from afterwit.api.authenticator import Authenticator
from afterwit.api.gateway import Gateway
from afterwit.models import Permission
from afterwit.models.fields import MAX_BATCH, CallerId
from afterwit.service.access import Caller
from afterwit.service.errors import ForbiddenError, TooLargeError


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


class _CallerWith:
    def __init__(self, permission: Permission, *, confines: bool = False) -> None:
        self._permission, self._confines = permission, confines

    async def __call__(
        self,
        request: Request,
        credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> Caller:
        authenticator: Authenticator = request.app.state.authenticator
        tenant_id = request.headers.get("x-tenant-id")
        caller = await authenticator.caller(
            credentials.credentials if credentials else None,
            address=request.client.host if request.client else None,
            tenant_id=tenant_id,
        )
        caller.require(self._permission, confines=self._confines)
        # Anywhere else the header is harmless; here it would make or list keys for a tenant that was not meant.
        manages_keys = request.scope["path"].endswith("/api-keys")
        if manages_keys and tenant_id not in (None, caller.tenant_id):
            raise ForbiddenError("This key belongs to another tenant than the one in X-Tenant-Id.")
        return caller


def _caller_with(permission: Permission, *, confines: bool = False) -> Any:
    """`scopes` only puts the permission in the OpenAPI schema."""
    return Security(_CallerWith(permission, confines=confines), scopes=[permission.value])


def _refuse_long_batch(items: object) -> object:
    if isinstance(items, list) and len(items) > MAX_BATCH:
        raise TooLargeError(f"A batch holds at most {MAX_BATCH:,} items; this one has {len(items):,}.")
    return items


GatewayDep = Annotated[Gateway, Depends(_gateway)]
Learner = Annotated[Caller, _caller_with(Permission.learn)]
ConfinedLearner = Annotated[Caller, _caller_with(Permission.learn, confines=True)]
"""May be a bound key, which every other caller here refuses. The route must hold it to `caller.binding`."""
Reviewer = Annotated[Caller, _caller_with(Permission.review)]
Admin = Annotated[Caller, _caller_with(Permission.admin)]
WithinBatchLimit = BeforeValidator(_refuse_long_batch)


class Page(BaseModel):
    """An unknown parameter is refused, since it may be a filter that the caller relies on."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=200, ge=1, le=1000)
    after: CallerId | None = Field(default=None, description="The id of the last row of the previous page.")
