"""Builds a candidate pack and judges it. It needs no database, so an export builds the same pack offline."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from afterwit.learning.packs.files import BuiltPack, Training, assemble
from afterwit.learning.packs.router import Trials, credited, quality, train
from afterwit.learning.packs.structure import Structure, restructure
from afterwit.models import BlockRecord, LabelEvent, OpCounts, WorkspaceSnapshot
from afterwit.retrieval.embedder import Embedder, EmbedderUnavailableError
from afterwit.retrieval.query import Query
from afterwit.retrieval.scorer import Scores
from afterwit.retrieval.shelf import Shelf
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

WINDOW = 4000
"""A pack learns from this many of the newest labels, so its cost does not grow with history."""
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
class Candidate:
    pack: BuiltPack
    is_promoted: bool
    reason: str
    was_trained: bool


def build(
    inputs: Inputs,
    active: BuiltPack,
    embedder: Embedder,
    *,
    grants: OpCounts,
    vetoed: Collection[str] = (),
    last_trained_at: datetime | None = None,
) -> Candidate | None:
    """None if it would be the active pack again."""
    if active.manifest.model_fingerprints["embedder"] != embedder.model:
        # Its vectors mean nothing to this embedder; its other ops still hold.
        kept = tuple(op for op in active.structure.ops if op.op != "split")
        parent, training, last_trained_at = Structure(active.structure.graph, kept), Training(), None
    else:
        parent, training = active.structure, active.training
    structure, applied = restructure(
        parent,
        inputs.blocks,
        inputs.block_vectors,
        inputs.events,
        grants=grants,
        vetoed=vetoed,
        embed=embedder.embed,
    )
    skill_ids = {block.id for block in inputs.blocks if block.kind == "skill"}
    routed = [event for event in inputs.events if not skill_ids.isdisjoint(credited(event))]
    unseen = [
        e for e in routed if not e.from_operator and (training.through is None or e.at > training.through)
    ]
    held_out, earlier = unseen[-_MOST_HELD_OUT:], training
    if was_trained := _is_due(routed, last_trained_at):
        held_out = unseen[len(unseen) - min(len(unseen) // 3, _MOST_HELD_OUT) :]
        training = _train(inputs, routed, held_out, embedder)
    elif not training.router:
        training = Training(label_counts=Counter(event.source for event in inputs.events))
    pack = assemble(inputs.agent_id, embedder.model, structure, training, applied, inputs.workspace)
    same = ("checksums", "label_counts", "workspace", "model_fingerprints")
    if all(getattr(pack.manifest, name) == getattr(active.manifest, name) for name in same):
        return None
    # An operator's suppression is an order rather than a guess, so it is not on trial.
    before, after = ({op.blocks[0] for op in s.ops if op.reason == "harmful"} for s in (parent, structure))
    if not was_trained and after <= before:
        return Candidate(pack, True, "It routes as the active pack does.", was_trained)
    if not held_out:
        return Candidate(pack, True, "There are no held-out labels to compare on.", was_trained)
    trials = _trials(inputs, held_out, embedder)
    old, new = quality(earlier.router, before & after, trials), quality(training.router, after, trials)
    verdict = "No worse" if new >= old else "Worse"
    reason = f"{verdict} on {len(held_out)} held-out labels: mean log-likelihood {new:.3f} against {old:.3f}."
    return Candidate(pack, new >= old, reason, was_trained)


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
    return Training(train(_trials(inputs, seen, embedder)), Counter(event.source for event in seen), through)


def _trials(inputs: Inputs, events: Sequence[LabelEvent], embedder: Embedder) -> Trials:
    shelf = Shelf[BlockRecord](embedder.model)
    shelf.put(
        (block, Searchable(block.terms, vector, embedder.model))
        for block, vector in zip(inputs.blocks, inputs.block_vectors, strict=True)
        if block.kind == "skill"
    )
    queries = [Query.of(event.query, embedder).for_skills() for event in events]
    if any(query.is_degraded for query in queries):
        raise EmbedderUnavailableError("the embedding server failed")
    blank = np.zeros_like(inputs.block_vectors[0])
    return Trials(
        events,
        np.stack([blank if query.vector is None else query.vector for query in queries]),
        [query.terms for query in queries],
        list(shelf.slots),
        np.stack([Scores(query, [shelf]).total for query in queries]),
    )
