"""Builds the next graph: earlier ops carry on while their blocks stand, and each kind gains at most its grant."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from afterwit.learning.digests import digest
from afterwit.learning.packs.graph import Edge, Graph, Node, faded
from afterwit.learning.packs.hebbian import Reinforcement
from afterwit.learning.packs.overlap import Embed, merged_units, parts_of
from afterwit.learning.packs.router import Matrix
from afterwit.models import AppliedOp, BlockRecord, LabelEvent, OpCounts

_BLOCKS_EXAMINED = 5
_PAIRS_EXAMINED = 50
_NEWEST_COMPARED = 2000
_ALIKE = 0.8
_BROAD_CHARACTERS = 400
_CONNECT_AT = 1.9
_TOGETHER = 0.5
_DISCONNECT_BELOW = 0.25


@dataclass(frozen=True)
class Structure:
    graph: Graph = field(default_factory=Graph)
    ops: tuple[AppliedOp, ...] = ()
    vectors: Mapping[str, Matrix] = field(default_factory=dict)
    """Those of split parts, by node id."""

    @property
    def pruned(self) -> set[str]:
        return {node.id for node in self.graph.nodes if node.pruned}


@dataclass(frozen=True)
class _Change:
    """An op, with the synthetic blocks that it made."""

    op: AppliedOp
    nodes: Sequence[Node] = ()
    vectors: Mapping[str, Matrix] = field(default_factory=dict)


def restructure(
    parent: Structure,
    blocks: Sequence[BlockRecord],
    vectors: Matrix,
    events: Sequence[LabelEvent],
    *,
    grants: OpCounts,
    vetoed: Collection[str],
    embed: Embed,
    is_harmless: Callable[[AppliedOp], bool],
) -> tuple[Structure, OpCounts]:
    """Gives the new structure, and how many ops of each kind it has that the parent had not."""
    builder = _Builder(blocks, vectors, events, embed)
    builder.carry(parent)

    def is_open(op: AppliedOp) -> bool:
        return op.key not in vetoed and op.key not in builder.changes and is_harmless(op)

    applied = {}
    for name, candidates in (
        ("prune", builder.prunes),
        ("merge", builder.merges),
        ("split", builder.splits),
        ("connect", builder.connects),
    ):
        new = (change for change in candidates() if is_open(change.op))
        applied[name] = 0
        for change in islice(new, getattr(grants, name)):
            builder.changes[change.op.key] = change
            applied[name] += 1
    return builder.finish(), OpCounts(**applied)


class _Builder:
    def __init__(
        self, blocks: Sequence[BlockRecord], vectors: Matrix, events: Sequence[LabelEvent], embed: Embed
    ) -> None:
        self._blocks = {block.id: block for block in blocks}
        self._vectors = dict(zip(self._blocks, vectors, strict=True))
        self._reinforcement = Reinforcement(events)
        self._today = events[-1].at.date() if events else None
        self._embed = embed
        self._turn = int(digest(*self._blocks, *(event.id for event in events[-1:])), 16)
        self.changes: dict[str, _Change] = {}

    def carry(self, parent: Structure) -> None:
        digests = {node.id: node.digest for node in parent.graph.nodes}
        for op in parent.ops:
            blocks = [self._blocks.get(name.partition("/")[0]) for name in op.blocks]
            present = [block for block in blocks if block]
            if len(present) < len(blocks):
                continue
            unchanged = all(block.digest == digests.get(block.id) for block in present)
            if op.op == "connect":
                holds = self._edge_weight(op) >= _DISCONNECT_BELOW
            elif op.op == "prune":
                holds = self._stays_pruned(op, present[0], unchanged)
            else:
                holds = unchanged and not any(block.suppressed for block in present)
            if holds:
                made = op.op in ("merge", "split")
                nodes = [
                    node for node in parent.graph.nodes if made and sorted(node.compacted_from) == op.blocks
                ]
                vectors = {node.id: parent.vectors[node.id] for node in nodes if node.kind == "part"}
                self.changes[op.key] = _Change(op, nodes, vectors)

    def prunes(self) -> Iterator[_Change]:
        open_to_it = [block for block in self._blocks.values() if not block.protected]
        for block in open_to_it:
            if block.suppressed:
                yield _Change(AppliedOp(op="prune", blocks=[block.id], reason="suppressed"))
        for block in open_to_it:
            for unit_id in block.harmful:
                yield _Change(AppliedOp(op="prune", blocks=[f"{block.id}/{unit_id}"], reason="harmful"))
            # A fact does not stop being true because runs fail, so a memory needs runs that did better without it.
            weak = block.id in self._reinforcement.blocks and self._reinforcement.blocks[block.id].amount < 0
            if weak and self._reinforcement.is_harmful(
                block.id, block.changed_at, needs_contrast=block.kind != "skill"
            ):
                yield _Change(AppliedOp(op="prune", blocks=[block.id], reason="harmful"))

    def merges(self) -> Iterator[_Change]:
        free = sorted(self._free(), key=lambda block: (block.changed_at, block.id))[-_NEWEST_COMPARED:]
        if len(free) < 2:
            return
        vectors = np.stack([self._vectors[block.id] for block in free])
        is_skill = np.array([block.kind == "skill" for block in free])
        similarities = np.triu(vectors @ vectors.T, 1) * (is_skill[:, None] == is_skill)
        is_alike = similarities >= _ALIKE
        pairs = np.argwhere(is_alike)[np.argsort(-similarities[is_alike], kind="stable")]
        for rank in self._shortlist(len(pairs), _PAIRS_EXAMINED):
            older, newer = (free[at] for at in pairs[rank])
            if units := merged_units(newer, older, self._embed):
                op = AppliedOp(op="merge", blocks=sorted((older.id, newer.id)), reason="they say the same")
                node = Node(
                    id=_synthetic_id(op.key), kind="merged", compacted_from=(newer.id, older.id), units=units
                )
                yield _Change(op, [node])

    def splits(self) -> Iterator[_Change]:
        sizes = {
            block.id: sum(map(len, block.units.values())) for block in self._free() if not block.by_topic
        }
        broad = sorted(
            (key for key, size in sizes.items() if size >= _BROAD_CHARACTERS), key=lambda key: -sizes[key]
        )
        for block_id in (broad[rank] for rank in self._shortlist(len(broad), _BLOCKS_EXAMINED)):
            if parts := parts_of(self._blocks[block_id], self._embed):
                op = AppliedOp(op="split", blocks=[block_id], reason=f"it covers {len(parts)} subjects")
                nodes = [
                    Node(
                        id=_synthetic_id(op.key, *unit_ids),
                        kind="part",
                        compacted_from=(block_id,),
                        units=tuple((block_id, unit_id) for unit_id in unit_ids),
                    )
                    for unit_ids, _ in parts
                ]
                yield _Change(
                    op, nodes, {node.id: centre for node, (_, centre) in zip(nodes, parts, strict=True)}
                )

    def connects(self) -> Iterator[_Change]:
        gains = {}
        for pair, strength in self._reinforcement.pairs.items():
            if strength.amount >= _CONNECT_AT and self._blocks.keys() >= set(pair):
                # Two kinds of task are served together only when recall cannot tell them apart.
                are_rivals = all(self._blocks[block_id].by_topic for block_id in pair)
                if not are_rivals and self._reinforcement.togetherness(pair) >= _TOGETHER:
                    # Blocks that are alike are found together anyway.
                    gains[pair] = strength.amount * (
                        1 - float(self._vectors[pair[0]] @ self._vectors[pair[1]])
                    )
        for pair in sorted(gains, key=lambda pair: (-gains[pair], pair)):
            op = AppliedOp(op="connect", blocks=list(pair), reason="they helped together")
            if self._edge_weight(op) >= _DISCONNECT_BELOW:
                yield _Change(op)

    def finish(self) -> Structure:
        changes = [self.changes[key] for key in sorted(self.changes)]
        pruned = [change.op.blocks[0].partition("/") for change in changes if change.op.op == "prune"]
        nodes = []
        for block in self._blocks.values():
            strength = self._reinforcement.blocks.get(block.id)
            nodes.append(
                Node(
                    id=block.id,
                    kind=block.kind,
                    digest=block.digest,
                    strength=round(strength.amount, 2) if strength else 0.0,
                    last_used=strength.last_used if strength else None,
                    pruned=(block.id, "", "") in pruned,
                    pruned_units=tuple(unit for block_id, _, unit in pruned if block_id == block.id and unit),
                )
            )
        nodes += [node for change in changes for node in change.nodes]
        graph = Graph(
            nodes=tuple(nodes), edges=tuple(edge for change in changes for edge in self._edges(change))
        )
        vectors = {key: vector for change in changes for key, vector in change.vectors.items()}
        return Structure(graph, tuple(change.op for change in changes), vectors)

    def _edges(self, change: _Change) -> Iterator[Edge]:
        if change.op.op == "connect":
            first, second = change.op.blocks
            strength = self._reinforcement.pairs[first, second]
            for source, target in ((first, second), (second, first)):
                yield Edge(
                    source=source,
                    target=target,
                    kind="connect",
                    weight=round(strength.amount, 2),
                    last_used=strength.last_used,
                )
        for node in change.nodes:
            for parent in node.compacted_from:
                for source, target in ((parent, node.id), (node.id, parent)):
                    yield Edge(
                        source=source, target=target, kind="merge" if node.kind == "merged" else "split"
                    )

    def _edge_weight(self, op: AppliedOp) -> float:
        strength = self._reinforcement.pairs.get((op.blocks[0], op.blocks[1]))
        return faded(strength.amount, strength.last_used, self._today) if strength and self._today else 0.0

    @staticmethod
    def _stays_pruned(op: AppliedOp, block: BlockRecord, unchanged: bool) -> bool:
        unit_id = op.blocks[0].partition("/")[2]
        if block.protected or unit_id:
            return not block.protected and unit_id in block.units
        return block.suppressed or (op.reason == "harmful" and unchanged)

    def _shortlist(self, candidates: int, size: int) -> list[int]:
        """The ranks to examine closely: the best, and a page of the rest that changes from cycle to cycle.

        Otherwise a few candidates that never qualify would shut out all the others.
        """
        pages = range(size, candidates, size)
        start = pages[self._turn % len(pages)] if pages else size
        return [rank for rank in (*range(size), *range(start, start + size)) if rank < candidates]

    def _free(self) -> list[BlockRecord]:
        """Those that no op has pruned, merged or split."""
        taken = {
            name for change in self.changes.values() if change.op.op != "connect" for name in change.op.blocks
        }
        return [block for block in self._blocks.values() if block.id not in taken and not block.suppressed]


def _synthetic_id(*parts: str) -> str:
    return f"syn_{digest(*parts)}"
