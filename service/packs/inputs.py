"""Reads what a pack is built from, in the normalized form that is also exported."""

from collections.abc import Container, Sequence
from datetime import UTC, datetime

import numpy as np

from afterwit.learning.curation import is_harmful
from afterwit.learning.packs.files import BuiltPack
from afterwit.learning.packs.graph import sentences
from afterwit.models import BlockRecord, LabelEvent, LabelSource, Section
from afterwit.retrieval.embedder import Embedder
from afterwit.service.core import Core
from afterwit.service.packs.building import WINDOW, Inputs
from afterwit.store import evidence, packs, recalls, teaching
from afterwit.store.database import Tx
from afterwit.store.memories import StoredMemory
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill
from afterwit.store.teaching import StoredArtifact

_NEWEST_MEMORIES = 1000


def read_inputs(core: Core, tx: Tx, active: BuiltPack, embedder: Embedder) -> Inputs:
    """The agent's shared blocks: its skills, its newest memories, and any memory that a label or an op is about."""
    agent_id = active.manifest.agent_id
    artifacts = teaching.all_of(tx, agent_id)
    events = recalls.newest_labelled(tx, agent_id, WINDOW)
    wanted = {each.block_id for each in artifacts if each.block_id}.union(
        *(event.memories for event in events), *(op.blocks for op in active.manifest.ops)
    )
    harmful = _harmful_rules(tx, agent_id)
    now, found = datetime.now(UTC), {}
    with core.indexes.visible_from(tx, ScopeKey(agent_id)) as indexes:
        for index in indexes:
            for slot, skill in enumerate(index.skills.items):
                if skill.status != "archived":
                    block = _skill_block(skill, index.skills.terms(slot), harmful.get(skill.id, []))
                    found[skill.id] = block, index.skills.vector(slot)
            newest = range(max(0, len(index.memories) - _NEWEST_MEMORIES), len(index.memories))
            for slot in {
                *newest,
                *(index.memories.slots[key] for key in wanted & index.memories.slots.keys()),
            }:
                if (memory := index.memories.items[slot]).holds_at(now):
                    found[memory.id] = _memory_block(memory), index.memories.vector(slot)
    standing = {a.block_id: a.kind for a in artifacts if a.kind in ("approval", "suppression") and not a.task}
    blocks, vectors = [], []
    for block, vector in (found[key] for key in sorted(found)):
        block.suppressed = standing.get(block.id) == "suppression"
        block.protected |= standing.get(block.id) == "approval"
        blocks.append(block)
        vectors.append(embedder.embed([block.heading])[0] if vector is None else vector)
    return Inputs(
        agent_id,
        blocks,
        np.array(vectors, np.float32),
        sorted((*about_only(found, events), *_operator_labels(artifacts)), key=lambda event: event.place),
        packs.workspace_snapshot(tx, agent_id),
    )


def about_only(shared: Container[str], events: Sequence[LabelEvent]) -> list[LabelEvent]:
    """Not even the id of one user's memory may reach a pack or an export."""
    return [e.model_copy(update={"memories": [key for key in e.memories if key in shared]}) for e in events]


def _skill_block(skill: StoredSkill, words: str, harmful: list[str]) -> BlockRecord:
    return BlockRecord(
        id=skill.id,
        kind="skill",
        heading=skill.heading,
        terms=words,
        units={rule.id: rule.content for rule in skill.rules},
        digest=skill.digest,
        changed_at=skill.updated_at,
        whole=[rule.id for rule in skill.rules if rule.section == Section.steps],
        harmful=[rule.id for rule in skill.rules if rule.id in harmful],
        by_topic=skill.topic_id is not None,
        protected=skill.pinned,
    )


def _memory_block(memory: StoredMemory) -> BlockRecord:
    return BlockRecord(
        id=memory.id,
        kind=memory.provenance.origin if memory.provenance else "memory",
        heading=memory.content,
        terms="",
        units=sentences(memory.content),
        digest=memory.digest,
        changed_at=memory.valid_from,
    )


def _harmful_rules(tx: Tx, agent_id: str) -> dict[str, list[str]]:
    return {
        skill_id: [rule for rule, harmed in tally.harmed.items() if is_harmful(tally.helped[rule], harmed)]
        for skill_id, tally in evidence.tally(tx, evidence.blamed_skills(tx, agent_id)).items()
    }


def _operator_labels(artifacts: Sequence[StoredArtifact]) -> list[LabelEvent]:
    return [
        LabelEvent(
            id=each.id,
            at=each.observed_at,
            query=each.task,
            skills=[each.block_id] if each.block_id.startswith("skl_") else [],
            memories=[] if each.block_id.startswith("skl_") else [each.block_id],
            reward=float(each.kind in ("approval", "teaching")),
            source=LabelSource.teacher,
            witness="operator",
            from_operator=True,
        )
        for each in artifacts
        if each.block_id and each.task
    ]
