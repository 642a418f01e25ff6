from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from afterwit.api.dependencies import GatewayDep, Learner, Page, WithinBatchLimit
from afterwit.models import Memory, MemoryIds, MemoryIn, MemoryKind, Scope, UserProfile
from afterwit.models.fields import AgentId, Timestamp, UserId
from afterwit.service import memories
from afterwit.service.consulting.profiles import read_profile

router = APIRouter(prefix="/v1", tags=["memories"])


class MemoryFilter(Page):
    agent_id: AgentId = "default"
    user_id: UserId | None = None
    kind: MemoryKind | None = None
    as_of: Timestamp | None = None
    include_history: bool = False
    status: Literal["active"] = "active"


@router.post("/memories")
async def remember(memory: MemoryIn, caller: Learner, gateway: GatewayDep) -> MemoryIds:
    """Save a memory. A repeat gives the id that it already has."""
    return MemoryIds(memory_ids=await gateway.remember(caller, [memory]))


@router.post("/memories:batch")
async def remember_batch(
    batch: Annotated[list[MemoryIn], WithinBatchLimit], caller: Learner, gateway: GatewayDep
) -> MemoryIds:
    """Save up to 1,000 memories, all or none."""
    return MemoryIds(memory_ids=await gateway.remember(caller, batch))


@router.get("/memories")
async def list_memories(
    wanted: Annotated[MemoryFilter, Query()], caller: Learner, gateway: GatewayDep
) -> list[Memory]:
    """List an agent's memories, newest first: every user's, unless `user_id` names one."""
    return await gateway.run(memories.list_memories, caller, **wanted.model_dump(exclude={"status"}))


@router.get("/profiles/{agent_and_user:path}")
async def profile(agent_and_user: str, request: Request, caller: Learner, gateway: GatewayDep) -> UserProfile:
    """Read a user's profile, at `/v1/profiles/{agent_id}/{user_id}`. Write a slash in the user's id as %2F."""
    agent_id, _, user_id = (
        request.scope["raw_path"].decode("latin-1").partition("/profiles/")[2].rpartition("/")
    )
    try:
        scope = Scope(agent_id=unquote(agent_id), user_id=unquote(user_id))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    return await gateway.run(read_profile, caller, scope.agent_id, scope.user_id or "")
