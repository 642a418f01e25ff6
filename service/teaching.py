"""Teacher artifacts: guidance that an operator gives an agent directly."""

from dataclasses import replace
from datetime import UTC, datetime

from afterwit.learning.digests import digest
from afterwit.learning.packs.graph import freshness
from afterwit.learning.run import redact_optional
from afterwit.learning.words import normalized
from afterwit.models import MemoryKind, TeacherArtifact, TeacherArtifactIn
from afterwit.models.fields import SHARED_AGENT
from afterwit.retrieval.embedder import searchable
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.service.memories import new_memory
from afterwit.service.skills.reading import resolve_skill
from afterwit.store import agents, audit, memories, scopes, teaching
from afterwit.store.database import Tx
from afterwit.store.records import Provenance
from afterwit.store.scopes import ScopeKey
from afterwit.store.teaching import StoredArtifact


def teach(core: Core, caller: Caller, agent_id: str, request: TeacherArtifactIn) -> TeacherArtifact:
    """The same guidance given again is the same artifact, made fresh."""
    content, task, now = redact_optional(request.content), redact_optional(request.task), datetime.now(UTC)
    scope = ScopeKey(agent_id)
    with core.database.transaction(caller.tenant_id) as tx:
        revision = scopes.advance_one(tx, scope)
        block_id = _shared_block(tx, agent_id, request.block_id) if request.block_id else None
        key = digest(
            agent_id, request.kind, normalized(content or ""), normalized(task or ""), block_id or ""
        )
        artifact = StoredArtifact(f"tch_{key}", request.kind, content, task, block_id, None, now)
        if memory := memories.current_by_content(tx, scope, [key]).get(key):
            memories.change(tx, memory.id, revision, valid_from=now)
            artifact = replace(artifact, memory_id=memory.id)
        elif content and request.kind in ("teaching", "correction"):
            memory = new_memory(scope, MemoryKind.lesson, content, now)
            memory = replace(
                memory, content_key=key, provenance=Provenance("teacher", request.kind, prior=1.0)
            )
            memories.add(tx, [(memory, searchable(core.embedder, [found_by(task, content)])[0])], revision)
            artifact = replace(artifact, memory_id=memory.id)
        teaching.put(tx, agent_id, artifact)
        if block_id:  # A new order about a block outranks an earlier rollback.
            agents.set_vetoed_ops(
                tx, agent_id, [op for op in agents.get(tx, agent_id).vetoed_ops if op != f"prune:{block_id}"]
            )
        agents.ask_for_pack(tx, agent_id)
        audit.note(tx, caller.actor, "teaching.given", artifact.id, agent_id=agent_id, kind=request.kind)
    return _describe(artifact)


def found_by(task: str | None, content: str) -> str:
    """The text that stands for a memory in search."""
    return f"{task} {content}" if task else content


def list_artifacts(core: Core, caller: Caller, agent_id: str) -> list[TeacherArtifact]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return [_describe(artifact) for artifact in reversed(teaching.all_of(tx, agent_id))]


def withdraw_artifact(core: Core, caller: Caller, agent_id: str, artifact_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(agent_id))
        if (artifact := teaching.get(tx, agent_id, artifact_id)) is None:
            raise NotFoundError("No such teacher artifact.")
        if artifact.memory_id and (memory := memories.get(tx, artifact.memory_id)) and not memory.invalid_at:
            memories.close(tx, memory, datetime.now(UTC), None, revision)
        teaching.remove(tx, agent_id, artifact_id)
        agents.ask_for_pack(tx, agent_id)
        audit.note(tx, caller.actor, "teaching.withdrawn", artifact_id, agent_id=agent_id)


def _shared_block(tx: Tx, agent_id: str, ref: str) -> str:
    if not ref.startswith("mem_"):
        skill = resolve_skill(tx, agent_id, ref)
        if skill.agent_id not in (agent_id, SHARED_AGENT):
            raise NotFoundError("`block_id` names another agent's skill.")
        return skill.id
    memory = memories.get(tx, ref)
    if memory is None or memory.scope != ScopeKey(agent_id):
        raise NotFoundError("`block_id` names no memory that all of this agent's users share.")
    return memory.id


def _describe(artifact: StoredArtifact) -> TeacherArtifact:
    return TeacherArtifact(
        **vars(artifact), freshness=round(freshness(artifact.observed_at, datetime.now(UTC)), 3)
    )
