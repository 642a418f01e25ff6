"""What a reviewer does to a memory: approve, rewrite, refuse or delete it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from afterwit.learning.grounding import agrees_with, share_found
from afterwit.learning.redaction import redact
from afterwit.models import Memory
from afterwit.retrieval.embedder import searchable
from afterwit.service.access import Caller
from afterwit.service.consulting.profiles import drop_from_profile
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.service.memories.listing import describe
from afterwit.service.memories.writer import ScopeWriter, new_memory
from afterwit.store import agents, audit, held_memories, memories, scopes, teaching, timeline
from afterwit.store.database import Tx
from afterwit.store.held_memories import HeldMemory
from afterwit.store.memories import StoredMemory
from afterwit.store.scopes import Searchable

_WHERE_TO_EDIT = {
    "workspace": "This memory is a section of a workspace file. Edit the file, and load it again.",
    "teacher": "This memory is a teacher's guidance. Withdraw it, and teach the new text.",
}


def approve(core: Core, caller: Caller, memory_id: str) -> Memory:
    """Approving a live memory changes nothing, so that a request can be repeated."""
    with _reviewing(core, caller, memory_id) as review:
        if review.held is None:
            return describe(review.memory)
        held_memories.remove(review.tx, memory_id)
        live = review.make_live(review.memory)
        review.note("memory.approved", held_for=review.held.held_for)
    return describe(live)


def edit(core: Core, caller: Caller, memory_id: str, content: str) -> Memory:
    """What a reviewer writes is live at once, and learning no longer rewords or withdraws it."""
    content = redact(content)
    with _reviewing(core, caller, memory_id) as review:
        tx, old = review.tx, review.memory
        if old.provenance:
            raise ConflictError(_WHERE_TO_EDIT[old.provenance.origin])
        if old.invalid_at:
            raise ConflictError("This memory is history. Edit the one that replaced it, or save a new one.")
        if content == old.content and not review.held:
            return describe(old)
        since = old.valid_from if review.held else max(old.valid_from, datetime.now(UTC))
        new = replace(
            new_memory(old.scope, old.kind, content, since), sources=old.sources, topic_id=old.topic_id
        )
        if review.held:
            review.refuse(old)
            new = review.make_live(new)
        else:
            # Closed first, since a text that differs only in case or spacing would count as a repeat of it.
            memories.close(tx, old, since, None, review.revision)
            new = review.make_live(new)
            memories.dismiss(tx, old.id, review.revision, superseded_by=new.id)
        review.note("memory.edited", successor=new.id)
    return describe(new)


def delete(core: Core, caller: Caller, memory_id: str) -> str:
    """Gives the id of its agent."""
    with _reviewing(core, caller, memory_id) as review:
        if review.held:
            review.refuse(review.memory)
            review.note("memory.refused", held_for=review.held.held_for)
        else:
            review.note("memory.deleted", deleted=sorted(review.erase()))
    return review.memory.agent_id


@dataclass(frozen=True)
class _Review:
    """One memory, with its scope locked."""

    core: Core
    caller: Caller
    tx: Tx
    revision: int
    memory: StoredMemory
    held: HeldMemory | None

    def make_live(self, memory: StoredMemory) -> StoredMemory:
        replaces = self.held.replaces if self.held else None
        if replaces and memories.get(self.tx, replaces) is None:
            replaces = None  # It was deleted while this one waited.
        for_model = self.core.model is not None and memory.pattern is None
        writer = ScopeWriter(self.tx, memory.scope, self.revision, [memory], for_model=for_model)
        memory_id = writer.save(memory, searchable(self.core.hurried.embedder, [memory.content])[0], replaces)
        writer.flush()
        return memories.with_ids(self.tx, [memory_id])[0]

    def refuse(self, pending: StoredMemory) -> None:
        """It leaves the same trace as a deleted memory, by which learning knows not to propose it again."""
        held_memories.remove(self.tx, pending.id)
        trace = replace(pending, content="", invalid_at=pending.valid_from)
        memories.add(self.tx, [(trace, Searchable("", None, None))], self.revision)
        memories.delete(self.tx, pending.id, self.revision, self.core.embedder.model)

    def erase(self) -> set[str]:
        """Gives the ids of all the memories that went."""
        tx, memory = self.tx, self.memory
        ids = self._holders_of_text()
        for memory_id in ids:
            memories.delete(tx, memory_id, self.revision, self.core.embedder.model)
        if twin := held_memories.saying(tx, memory):
            self.refuse(twin.memory)
        if memory.user_id:
            drop_from_profile(self.core, tx, memory.scope, ids)
        else:
            for artifact in teaching.all_of(tx, memory.agent_id):
                if artifact.memory_id in ids:
                    teaching.remove(tx, memory.agent_id, artifact.id)
        return ids

    def note(self, action: str, **details: object) -> None:
        """Audits the deed. One that changes what all users are served also calls for a pack."""
        memory = self.memory
        audit.note(self.tx, self.caller.actor, action, memory.id, agent_id=memory.agent_id, **details)
        if not memory.user_id and action != "memory.refused":
            agents.ask_for_pack(self.tx, memory.agent_id)

    def _holders_of_text(self) -> set[str]:
        """Its copies, and the earlier memories that say nothing but what it says, as the parts of a merge do."""
        found, unvisited = set(), memories.copies(self.tx, self.memory)
        while unvisited:
            memory = unvisited.pop()
            if memory.id not in found:
                found.add(memory.id)
                earlier = timeline.predecessors(self.tx, memory)
                unvisited += [each for each in earlier if _is_part_of(each.content, self.memory.content)]
        return found


def _is_part_of(part: str, whole: str) -> bool:
    return share_found(part, [whole]) == 1 and agrees_with(part, whole)


@contextmanager
def _reviewing(core: Core, caller: Caller, memory_id: str) -> Iterator[_Review]:
    with core.database.transaction(caller.tenant_id) as tx:
        revision = scopes.advance_one(tx, _found(tx, memory_id)[0].scope)
        # Found again, now that no one else can act.
        yield _Review(core, caller, tx, revision, *_found(tx, memory_id))


def _found(tx: Tx, memory_id: str) -> tuple[StoredMemory, HeldMemory | None]:
    if held := held_memories.get(tx, memory_id):
        return held.memory, held
    if memory := memories.get(tx, memory_id):
        return memory, None
    raise NotFoundError("No such memory.")
