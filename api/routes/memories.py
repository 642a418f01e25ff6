from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from afterwit.api.dependencies import ConfinedLearner, GatewayDep, Page, Reviewer, WithinBatchLimit
from afterwit.models import Memory, MemoryIds, MemoryIn, MemoryKind, Scope, UserProfile
from afterwit.models.fields import AgentId, ObjectId, Timestamp, UserId
from afterwit.models.memories import ApprovedMemory, MemoryEdit
from afterwit.service.consulting.profiles import read_profile
from afterwit.service.memories import listing

router = APIRouter(prefix="/v1", tags=["memories"])


class MemoryFilter(Page):
    agent_id: AgentId = "default"
    user_id: UserId | None = None
    kind: MemoryKind | None = None
    as_of: Timestamp | None = None
    include_history: bool = False
    status: Literal["active", "pending"] = "active"


@router.post("/memories")
async def remember(memory: MemoryIn, caller: ConfinedLearner, gateway: GatewayDep) -> MemoryIds:
    """Save a memory. A repeat gives the id that it already has."""
    return await gateway.save_memories(caller, [memory])


@router.post("/memories:batch")
async def remember_batch(
    batch: Annotated[list[MemoryIn], WithinBatchLimit], caller: ConfinedLearner, gateway: GatewayDep
) -> MemoryIds:
    """Save up to 1,000 memories, all or none."""
    return await gateway.save_memories(caller, batch)


@router.get("/memories")
async def list_memories(
    wanted: Annotated[MemoryFilter, Query()], caller: ConfinedLearner, gateway: GatewayDep
) -> list[Memory]:
    """List an agent's memories, newest first: every user's, unless `user_id` names one."""
    wanted.agent_id = caller.binding.agent(wanted.agent_id)
    wanted.user_id = caller.binding.user(wanted.user_id)
    return await gateway.run(listing.list_memories, caller, **wanted.model_dump())


@router.post("/memories/{memory_id}/approve")
async def approve_memory(memory_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> ApprovedMemory:
    """Make a pending memory live. It is then reconciled like any new one."""
    memory = await gateway.approve_memory(caller, memory_id)
    return ApprovedMemory(memory_id=memory.id)


@router.patch("/memories/{memory_id}")
async def edit_memory(memory_id: ObjectId, edit: MemoryEdit, caller: Reviewer, gateway: GatewayDep) -> Memory:
    """Rewrite a memory. The new text is live at once under a new id, and the old one goes to history."""
    return await gateway.edit_memory(caller, memory_id, edit.content)


@router.delete("/memories/{memory_id}", status_code=204)
async def delete_memory(memory_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> None:
    """Delete a memory for good, or refuse a pending one."""
    await gateway.delete_memory(caller, memory_id)


@router.get("/profiles/{agent_and_user:path}")
async def profile(
    agent_and_user: str, request: Request, caller: ConfinedLearner, gateway: GatewayDep
) -> UserProfile:
    """Read a user's profile, at `/v1/profiles/{agent_id}/{user_id}`. Write a slash in the user's id as %2F."""
    # Both ids may hold slashes, which only the undecoded path tells from the one between them.
    agent_id, _, user_id = (
        request.scope["raw_path"].decode("latin-1").partition("/profiles/")[2].rpartition("/")
    )
    try:
        scope = Scope(agent_id=unquote(agent_id), user_id=unquote(user_id))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    scope = caller.binding.scope(scope)
    return await gateway.run(read_profile, caller, scope.agent_id, scope.user_id or "")
