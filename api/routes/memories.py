from typing import Annotated, Literal

from fastapi import APIRouter, Query

from afterwit.api.dependencies import GatewayDep, Learner, Page, WithinBatchLimit
from afterwit.models import Memory, MemoryIds, MemoryIn, MemoryKind
from afterwit.models.fields import AgentId, Timestamp, UserId
from afterwit.service import memories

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
    return MemoryIds(memory_ids=await gateway.run(memories.remember, caller, [memory]))


@router.post("/memories:batch")
async def remember_batch(
    batch: Annotated[list[MemoryIn], WithinBatchLimit], caller: Learner, gateway: GatewayDep
) -> MemoryIds:
    """Save up to 1,000 memories, all or none."""
    return MemoryIds(memory_ids=await gateway.run(memories.remember, caller, batch))


@router.get("/memories")
async def list_memories(
    wanted: Annotated[MemoryFilter, Query()], caller: Learner, gateway: GatewayDep
) -> list[Memory]:
    """List an agent's memories, newest first: every user's, unless `user_id` names one."""
    return await gateway.run(memories.list_memories, caller, **wanted.model_dump(exclude={"status"}))
