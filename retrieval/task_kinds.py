"""Vectors that stand for a kind of task, rather than for one task."""

from collections.abc import Sequence

import numpy as np

from afterwit.learning.topics import gist
from afterwit.retrieval.embedder import Embedder, unit
from afterwit.store.topics import Meaning
from afterwit.store.types import Vector

_NAMES_WEIGHT = 0.5
_LESSONS_WEIGHT = 0.6


def kind_of(task: str, as_written: Vector, embedder: Embedder) -> Vector:
    """Names and amounts pull like tasks apart, so they count for less; not for nothing, as "Python" is a name."""
    plain = gist(task)
    if not plain or plain == task.strip():
        return as_written
    return unit(embedder.embed([plain])[0] + _NAMES_WEIGHT * as_written)


def meaning_of(task: str | None, lessons: Sequence[str], embedder: Embedder) -> Meaning:
    return Meaning(
        kind_of(task, embedder.embed([task])[0], embedder) if task else None,
        unit(embedder.embed(lessons).sum(axis=0)) if lessons else None,
    )


def centre(meanings: Sequence[Meaning]) -> Vector | None:
    """Where a topic lies: among its tasks, and towards what its lessons say."""
    parts = []
    for weight, vectors in (
        (1.0, [m.task for m in meanings]),
        (_LESSONS_WEIGHT, [m.lessons for m in meanings]),
    ):
        if known := [vector for vector in vectors if vector is not None]:
            parts.append(weight * unit(np.sum(known, axis=0)))
    return unit(np.sum(parts, axis=0)) if parts else None
