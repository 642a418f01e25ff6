from typing import Annotated

from fastapi import APIRouter, Query

from afterwit.api.dependencies import Admin, GatewayDep, Page
from afterwit.models import ApiKey, ApiKeyIn, NewApiKey
from afterwit.models.fields import ObjectId
from afterwit.service import access

router = APIRouter(prefix="/v1/admin", tags=["keys"])


@router.post("/api-keys")
async def create_key(request: ApiKeyIn, caller: Admin, gateway: GatewayDep) -> NewApiKey:
    """Make a key for the caller's tenant. Only its hash is stored."""
    return await gateway.run(access.create_key, caller, request)


@router.get("/api-keys")
async def list_keys(page: Annotated[Page, Query()], caller: Admin, gateway: GatewayDep) -> list[ApiKey]:
    """List the tenant's keys, oldest first, without their secrets."""
    return await gateway.run(access.list_keys, caller, **page.model_dump())


@router.delete("/api-keys/{key_id}", status_code=204)
async def revoke_key(key_id: ObjectId, caller: Admin, gateway: GatewayDep) -> None:
    """Revoke a key, with effect from its next request."""
    await gateway.run(access.revoke_key, caller, key_id)
