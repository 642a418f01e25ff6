"""Whether two blocks say the same, and whether one block says several things."""

from collections.abc import Callable, Sequence

import numpy as np

from afterwit.learning.packs.rivals import are_rivals, restates
from afterwit.learning.packs.router import Matrix
from afterwit.models import BlockRecord

Embed = Callable[[Sequence[str]], Matrix]
Units = tuple[tuple[str, str], ...]

MAX_UNITS = 80
_SAME_MEANING = 0.85
_UNITS_IN_A_PART = {"skill": 4}
_MAX_PARTS = 6
_DISTINCT_PARTS = 0.45


def merged_units(newer: BlockRecord, older: BlockRecord, embed: Embed) -> Units | None:
    """All of the newer block and what only the older one says; None unless they mostly overlap, and agree."""
    if not (0 < len(newer.units) <= MAX_UNITS and 0 < len(older.units) <= MAX_UNITS):
        return None
    first, second = list(newer.units.values()), list(older.units.values())
    similarities = embed(second) @ embed(first).T
    own = []
    for (unit_id, text), row in zip(older.units.items(), similarities, strict=True):
        alike = np.flatnonzero(row >= _SAME_MEANING)
        if not any(restates(first[at], text, float(row[at])) for at in alike):
            if any(are_rivals(first[at], text) for at in alike):
                return None
            own.append(unit_id)
    if 2 * (len(second) - len(own)) < min(len(first), len(second)) or set(own) & set(older.whole):
        return None
    return (*((newer.id, unit_id) for unit_id in newer.units), *((older.id, unit_id) for unit_id in own))


def parts_of(block: BlockRecord, embed: Embed) -> list[tuple[list[str], Matrix]]:
    """The block's units by subject, each group with its centre; empty unless the subjects are far apart."""
    ids = [unit_id for unit_id in block.units if unit_id not in block.whole]
    count = min(_MAX_PARTS, len(ids) // _UNITS_IN_A_PART.get(block.kind, 2))
    if count < 2 or len(ids) > MAX_UNITS:
        return []
    vectors = embed([block.units[unit_id] for unit_id in ids])
    groups = [[at] for at in range(len(ids))]
    while len(groups) > 1:
        centres = np.stack([_centre(vectors[group]) for group in groups])
        closeness = np.triu(centres @ centres.T + 2, 1) - 2
        first, second = np.unravel_index(np.argmax(closeness), closeness.shape)
        if len(groups) <= count and closeness[first, second] < _DISTINCT_PARTS:
            return [
                ([ids[at] for at in sorted(group)], centre)
                for group, centre in zip(groups, centres, strict=True)
            ]
        groups[first] += groups.pop(second)
    return []


def _centre(vectors: Matrix) -> Matrix:
    total: Matrix = vectors.sum(axis=0)
    return total / np.linalg.norm(total)
