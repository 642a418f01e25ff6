"""Gives rows the vectors of the embedder in use. Word search finds them meanwhile."""

from collections import Counter

from afterwit.models.fields import SHARED_AGENT
from afterwit.retrieval.task_kinds import meaning_of
from afterwit.service.core import Core
from afterwit.service.cycle.filing import relocate_topic
from afterwit.service.teaching import found_by
from afterwit.store import agents, embeddings, memories, scopes, skills, topics
from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey

_BATCH = 64


def reembed_some(core: Core) -> Counter[str]:
    """One batch for each of a few tenants; no counts means that nothing is left."""
    with core.database.across_tenants() as connection:
        tenant_ids = embeddings.tenants_with_stale(connection, core.embedder.model)
    return sum((reembed_tenant(core, tenant_id) for tenant_id in tenant_ids), Counter())


def reembed_tenant(core: Core, tenant_id: str) -> Counter[str]:
    """One batch of each kind of row."""
    counts: Counter[str] = Counter()
    for step in (_skills, _examples, _memories):
        with core.database.transaction(tenant_id) as tx:
            counts += step(core, tx)
    return counts


def is_reembedding_due(core: Core) -> bool:
    with core.database.across_tenants() as connection:
        return bool(embeddings.tenants_with_stale(connection, core.embedder.model))


def _skills(core: Core, tx: Tx) -> Counter[str]:
    model = core.embedder.model
    stale = skills.with_ids(tx, embeddings.stale_skill_ids(tx, model, _BATCH))
    vectors = list(core.embedder.embed([skill.heading for skill in stale])) if stale else []
    revisions = scopes.advance(tx, (ScopeKey(skill.agent_id) for skill in stale))
    current = {skill.id: skill.heading for skill in skills.with_ids(tx, [skill.id for skill in stale])}
    for skill, vector in zip(stale, vectors, strict=True):
        if current.get(skill.id) == skill.heading:  # Otherwise it was rewritten, and embedded, meanwhile.
            skills.change(
                tx, skill.id, revisions[ScopeKey(skill.agent_id)], embedding=vector, embedding_model=model
            )
    for agent_id in sorted({skill.agent_id for skill in stale} - {SHARED_AGENT}):
        agents.ask_for_pack(tx, agent_id)  # Its router was trained on the other embedder's vectors.
    return Counter(skills=len(stale))


def _examples(core: Core, tx: Tx) -> Counter[str]:
    stale = embeddings.stale_examples(tx, core.embedder.model, _BATCH)
    meanings = [meaning_of(row.gist, [row.lessons] if row.lessons else [], core.embedder) for row in stale]
    revisions = scopes.advance(tx, (ScopeKey(row.agent_id) for row in stale))
    for row, meaning in zip(stale, meanings, strict=True):
        embeddings.set_example(tx, row.topic_id, row.episode_id, core.embedder.model, *meaning)
    for topic_id, agent_id in {(row.topic_id, row.agent_id) for row in stale}:
        if topics.newest_examples(tx, topic_id):  # Its only user may have been erased meanwhile.
            relocate_topic(core, tx, topic_id, revisions[ScopeKey(agent_id)])
    return Counter(examples=len(stale))


def _memories(core: Core, tx: Tx) -> Counter[str]:
    model = core.embedder.model
    stale = embeddings.stale_memories(tx, model, _BATCH)
    vectors = list(core.embedder.embed([found_by(row.task, row.content) for row in stale])) if stale else []
    # No lock was held while they were embedded: a memory may since have been deleted, or its user erased.
    keys = sorted({ScopeKey(row.agent_id, row.user_id) for row in stale})
    revisions = {key: scopes.advance_existing(tx, key) for key in keys}
    remaining = {memory.id for memory in memories.with_ids(tx, [row.id for row in stale])}
    for row, vector in zip(stale, vectors, strict=True):
        if revision := revisions[ScopeKey(row.agent_id, row.user_id)]:
            # A deleted one names the embedder too, or it would stay stale.
            embedding = vector if row.id in remaining else None
            memories.change(tx, row.id, revision, embedding=embedding, embedding_model=model)
    return Counter(memories=len(stale))
