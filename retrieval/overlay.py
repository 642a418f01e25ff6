"""The active pack, arranged for recall. It changes how committed rows rank, and never adds text of its own."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import numpy as np

from afterwit.learning.packs.files import BuiltPack
from afterwit.learning.packs.graph import Edge, Node, faded, freshness
from afterwit.store.memories import StoredMemory
from afterwit.store.skills import StoredSkill
from afterwit.store.types import Vector

Block = StoredSkill | StoredMemory

_STRENGTH_WEIGHT = 0.05
_PRIOR_WEIGHT = 0.1
_PARTNER_SHARE = 0.75
_FADED_OUT = 0.25


class Overlay:
    def __init__(self, pack: BuiltPack | None = None, embedding_model: str | None = None) -> None:
        self.pack_id = pack.manifest.pack_id if pack else None
        is_comparable = pack and pack.manifest.model_fingerprints.get("embedder") == embedding_model
        self.router = pack.router if pack and is_comparable else None
        nodes = pack.structure.graph.nodes if pack else ()
        self._nodes = {node.id: node for node in nodes}
        self._merged = {
            parent: node for node in nodes if node.kind == "merged" for parent in node.compacted_from
        }
        self._connections: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in pack.structure.graph.edges if pack else ():
            if edge.kind == "connect":
                self._connections[edge.source].append(edge)
        self._parts = [node for node in nodes if node.kind == "part" and is_comparable]
        self._part_vectors = np.array(
            [pack.structure.vectors[node.id] for node in self._parts] if pack else []
        )

    def hides(self, block: Block) -> bool:
        node = self._nodes.get(block.id)
        return bool(node and node.pruned) and not _is_pinned(block)

    def pruned_units(self, block: Block) -> tuple[str, ...]:
        node = self._nodes.get(block.id)
        return node.pruned_units if node and not _is_pinned(block) else ()

    def is_unchanged(self, block: Block) -> bool:
        """Whether it is as it was when the pack was built; a merge or a split of it holds only that long.

        A skill on trial is served by itself and whole, so that its arms differ by the change alone.
        """
        if isinstance(block, StoredSkill) and block.candidate:
            return False
        node = self._nodes.get(block.id)
        return node is not None and node.digest == block.digest

    def merged_into(self, block_id: str) -> Node | None:
        return self._merged.get(block_id)

    def parts_like(self, vector: Vector | None) -> dict[str, list[tuple[Node, float]]]:
        """For each split block, its parts with their similarity to the query."""
        parts: defaultdict[str, list[tuple[Node, float]]] = defaultdict(list)
        if self._parts and vector is not None and len(vector) == self._part_vectors.shape[1]:
            for node, similarity in zip(self._parts, (self._part_vectors @ vector).tolist(), strict=True):
                parts[node.compacted_from[0]].append((node, similarity))
        return parts

    def partners(self, block_id: str, now: datetime) -> Iterator[tuple[str, float]]:
        """The blocks that helped with this one, each with the share of its score that they are lifted to."""
        for edge in self._connections.get(block_id, ()):
            if (weight := faded(edge.weight, edge.last_used, now.date())) >= _FADED_OUT:
                yield edge.target, _PARTNER_SHARE * math.tanh(weight)

    def boosts(self, block: Block, now: datetime) -> dict[str, float]:
        boosts = {}
        node = self._nodes.get(block.id)
        # For skills, a router has already learned from the same labels.
        if node and node.strength and not (self.router and isinstance(block, StoredSkill)):
            boosts["strength"] = _STRENGTH_WEIGHT * math.tanh(
                faded(node.strength, node.last_used, now.date()) / 5
            )
        if isinstance(block, StoredMemory) and (provenance := block.provenance):
            if provenance.origin == "teacher":
                boosts["prior"] = _PRIOR_WEIGHT * provenance.prior * freshness(block.valid_from, now)
            elif not self.router:
                boosts["prior"] = _PRIOR_WEIGHT * provenance.prior
        return boosts


NO_PACK = Overlay()


def _is_pinned(block: Block) -> bool:
    return isinstance(block, StoredSkill) and block.pinned
