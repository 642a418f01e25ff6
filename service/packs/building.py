"""Builds a candidate pack and judges it. It needs no database, so an export builds the same pack offline."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import numpy as np

from afterwit.learning.packs.files import BuiltPack, Training, assemble, decode
from afterwit.learning.packs.router import LabelledRecalls, credited, quality, train
from afterwit.learning.packs.structure import Structure, restructure
from afterwit.models import AppliedOp, BlockRecord, LabelEvent, OpCounts, WorkspaceSnapshot
from afterwit.retrieval.embedder import Embedder, EmbedderUnavailableError
from afterwit.retrieval.query import Query
from afterwit.retrieval.scorer import Scores
from afterwit.retrieval.shelf import Shelf
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

WINDOW = 4000
"""A pack learns from this many of the newest labels, so its cost does not grow with history."""
SAME_ROUTER = "It has no new router to test."
UNCHANGED = "Nothing that a pack holds has changed."
_FEWEST_NEW_LABELS = 12
_NEW_SHARE_TO_RETRAIN = 0.05
_MOST_HELD_OUT = 60


@dataclass(frozen=True)
class Inputs:
    agent_id: str
    blocks: Sequence[BlockRecord]
    """By id."""
    block_vectors: Vector
    events: Sequence[LabelEvent]
    """Oldest first."""
    workspace: WorkspaceSnapshot | None = None


@dataclass(frozen=True)
class CandidatePack:
    pack: BuiltPack
    is_promoted: bool
    reason: str
    was_trained: bool
    fallback: BuiltPack | None = None
    """If its router was rejected: the same graph with the active router, so that no op is lost with it."""

    @property
    def successor(self) -> BuiltPack | None:
        """What takes the active pack's place, if anything does."""
        return self.pack if self.is_promoted else self.fallback


def build(
    inputs: Inputs,
    active: BuiltPack,
    embedder: Embedder,
    *,
    grants: OpCounts,
    vetoed: Collection[str] = (),
    last_trained_at: datetime | None = None,
    may_withhold: bool = True,
) -> CandidatePack | None:
    """None if it would be the active pack again.

    Unless it `may_withhold`, no new op keeps text from being served, except on an operator's order.
    """
    if not may_withhold:
        grants = grants.model_copy(update={"merge": 0, "split": 0})
    parent, earlier = _still_valid(active, inputs, embedder)
    is_router_void = active.router is not None and earlier.router is None
    skill_ids = {block.id for block in inputs.blocks if block.kind == "skill"}
    routed = [e for e in inputs.events if not skill_ids.isdisjoint(credited(e)) and _has_query(e, embedder)]
    unseen = [e for e in routed if not e.from_operator and (not earlier.through or e.at > earlier.through)]
    newest = cache(lambda: _labelled_recalls(inputs, unseen[-_MOST_HELD_OUT:], embedder))

    def is_harmless(op: AppliedOp) -> bool:
        """An operator's suppression is an order rather than a guess, so it is not tested."""
        if op.reason == "harmful" and not may_withhold:
            return False
        if op.reason != "harmful" or op.blocks[0] not in skill_ids or not unseen:
            return True
        pruned = parent.pruned
        return quality(earlier.router, {*pruned, *op.blocks}, newest()) >= quality(
            earlier.router, pruned, newest()
        )

    structure, applied = restructure(
        parent,
        inputs.blocks,
        inputs.block_vectors,
        inputs.events,
        grants=grants,
        vetoed=vetoed,
        embed=embedder.embed,
        is_harmless=is_harmless,
    )

    def pack_with(training: Training) -> BuiltPack:
        return assemble(inputs.agent_id, embedder.model, structure, training, applied, inputs.workspace)

    trained_at = max(filter(None, (last_trained_at, earlier.through)), default=None)
    if not _is_due(routed, None if is_router_void else trained_at):
        pack = pack_with(earlier)
        return None if _are_alike(pack, active) else CandidatePack(pack, True, SAME_ROUTER, was_trained=False)
    held_out = unseen[len(unseen) - min(len(unseen) // 3, _MOST_HELD_OUT) :]
    pack = pack_with(_train(inputs, routed, held_out, embedder))
    if not held_out:
        return CandidatePack(pack, True, "There are no held-out labels to compare on.", was_trained=True)
    recalls = _labelled_recalls(inputs, held_out, embedder)
    old, new = (quality(router, structure.pruned, recalls) for router in (earlier.router, pack.router))
    figures = f"on {len(held_out)} held-out labels: mean log-likelihood {new:.3f} against {old:.3f}."
    if new >= old:
        return CandidatePack(pack, True, f"No worse {figures}", was_trained=True)
    needs_fallback = is_router_void or structure.ops != active.structure.ops
    fallback = pack_with(earlier) if needs_fallback else None
    return CandidatePack(pack, False, f"Worse {figures}", was_trained=True, fallback=fallback)


def _still_valid(active: BuiltPack, inputs: Inputs, embedder: Embedder) -> tuple[Structure, Training]:
    """What the next pack can inherit."""
    untrained = Training(label_counts=Counter(event.source for event in inputs.events))
    if active.manifest.model_fingerprints["embedder"] != embedder.model:
        # Its vectors mean nothing to this embedder; its other ops still hold.
        kept = tuple(op for op in active.structure.ops if op.op != "split")
        return Structure(active.structure.graph, kept), untrained
    standing = {event.id for event in inputs.events if event.from_operator}
    holds = active.router and standing.issuperset(active.router.taught)
    return active.structure, active.training if holds else untrained


def _are_alike(one: BuiltPack, other: BuiltPack) -> bool:
    fields = ("checksums", "label_counts", "workspace", "model_fingerprints")
    return all(getattr(one.manifest, name) == getattr(other.manifest, name) for name in fields)


def _is_due(events: Sequence[LabelEvent], last_trained_at: datetime | None) -> bool:
    new = [event for event in events if last_trained_at is None or event.at > last_trained_at]
    enough = max(_FEWEST_NEW_LABELS, _NEW_SHARE_TO_RETRAIN * len(events))
    return len(new) >= enough or any(event.from_operator for event in new)


def _train(
    inputs: Inputs, events: Sequence[LabelEvent], held_out: Sequence[LabelEvent], embedder: Embedder
) -> Training:
    """The newest labels are held out: neither this router nor the active one has seen them. The next one will."""
    withheld = {event.id for event in held_out}
    seen = [event for event in events if event.id not in withheld]
    through = max((event.at for event in seen if not event.from_operator), default=None)
    return Training(
        train(_labelled_recalls(inputs, seen, embedder)), Counter(event.source for event in seen), through
    )


def _has_query(event: LabelEvent, embedder: Embedder) -> bool:
    return bool(event.query or (event.vector and event.embedder == embedder.model))


def _query(event: LabelEvent, embedder: Embedder) -> Query:
    query = Query.of(event.query, embedder)
    return query if event.query or not event.vector else replace(query, vectors=decode(event.vector)[None])


def _labelled_recalls(inputs: Inputs, events: Sequence[LabelEvent], embedder: Embedder) -> LabelledRecalls:
    shelf = Shelf[BlockRecord](embedder.model)
    shelf.put(
        (block, Searchable(block.terms, vector, embedder.model))
        for block, vector in zip(inputs.blocks, inputs.block_vectors, strict=True)
        if block.kind == "skill"
    )
    queries = [_query(event, embedder).for_skills() for event in events]
    if any(query.is_degraded for query in queries):
        raise EmbedderUnavailableError("the embedding server failed")
    blank = np.zeros_like(inputs.block_vectors[0])
    return LabelledRecalls(
        events,
        np.stack([blank if query.vector is None else query.vector for query in queries]),
        [query.terms for query in queries],
        list(shelf.slots),
        np.stack([Scores(query, [shelf]).total for query in queries]),
    )
