from typing import Annotated, Literal

from fastapi import Form, Query, Response

from afterwit.api.console.paging import LIMIT, paged
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Confined, OrBlank, Reviewing
from afterwit.models import MemoryKind
from afterwit.models.fields import ObjectId, Text, UserId
from afterwit.models.memories import MemoryEdit
from afterwit.service.memories import listing

router = page_router()


@router.get("/memories")
async def list_memories(
    visit: Confined,
    show: Literal["current", "pending", "history"] = "current",
    words: Annotated[Text, Query(max_length=200)] = "",
    user: Annotated[UserId | None, OrBlank] = None,
    kind: Annotated[MemoryKind | None, OrBlank] = None,
    after: ObjectId | None = None,
) -> Response:
    user = visit.caller.binding.user(user)
    found = await visit.run(
        listing.list_memories,
        visit.agent_id,
        status="pending" if show == "pending" else "active",
        user_id=user,
        kind=kind,
        words=words.split(),
        as_of=None,
        include_history=show == "history",
        limit=LIMIT,
        after=after,
    )
    memories = paged(found, lambda memory: memory.id)
    return visit.page("memories", memories=memories, show=show, words=words, user=user, kind=kind)


@router.post("/edit-memory")
async def edit(visit: Reviewing, memory: ObjectId, content: Annotated[str, Form()]) -> Response:
    edited = MemoryEdit(content=content.replace("\r\n", "\n"))  # A browser sends every line break as CRLF.
    await visit.gateway.edit_memory(visit.caller, memory, edited.content)
    return await visit.done("memory-edited")


@router.post("/approve-memory")
async def approve(visit: Reviewing, memory: ObjectId) -> Response:
    await visit.gateway.approve_memory(visit.caller, memory)
    return await visit.done("memory-approved")


@router.post("/erase-memory")
async def erase(visit: Reviewing, memory: ObjectId) -> Response:
    await visit.gateway.delete_memory(visit.caller, memory)
    return await visit.done("memory-erased")
