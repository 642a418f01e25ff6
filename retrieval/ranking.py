"""The contenders for a recall's places, with the active pack's graph applied to them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from afterwit.learning.packs.graph import Node
from afterwit.retrieval.overlay import Overlay
from afterwit.retrieval.scorer import Match, Scores
from afterwit.store.memories import StoredMemory
from afterwit.store.skills import StoredSkill

B = TypeVar("B", StoredSkill, StoredMemory)

_PART_FLOOR = 0.3
_PART_MARGIN = 0.12


@dataclass(slots=True)
class Pick(Generic[B]):
    """What takes one place: a block, some parts of one, or two merged."""

    id: str
    match: Match[B]
    blocks: tuple[B, ...]
    units: frozenset[tuple[str, str]] | None = None
    """For a merge, the (block id, unit id) pairs to serve."""
    left_out: frozenset[str] = frozenset()
    """For a split, the units of the parts that do not bear on the query."""


class Ranking(Generic[B]):
    def __init__(
        self,
        scores: Scores[B],
        overlay: Overlay,
        parts: Mapping[str, list[tuple[Node, float]]],
        is_available: Callable[[B], bool],
        now: datetime,
    ) -> None:
        self._scores: Scores[B] = scores
        self._is_available: Callable[[B], bool] = is_available
        self._overlay, self._parts, self._now = overlay, parts, now
        self._contenders: dict[str, Match[B]] = {}
        self._picks: list[Pick[B]] | None = None
        for block_id, similarities in parts.items():
            if (best := max(similarity for _, similarity in similarities)) >= _PART_FLOOR:
                self.lift(block_id, "part", best)

    def admits(self, block: B) -> bool:
        return self._is_available(block) and not self._overlay.hides(block)

    def enter(self, matches: Iterable[Match[B]]) -> None:
        self._picks = None
        for match in matches:
            if match.item.id not in self._contenders:
                self._contenders[match.item.id] = match.plus(self._overlay.boosts(match.item, self._now))

    def lift(self, block_id: str, why: str, score: float) -> bool:
        """Enters a block at no less than this score, and says whether it is one that can be served."""
        if block_id not in self._contenders:
            if (found := self._scores.of(block_id)) is None or not self.admits(found.item):
                return False
            self.enter([found])
        match = self._contenders[block_id]
        # What the router has learned counts on top of a lift, or nothing could ever lower a lifted block.
        shortfall = score - (match.score - match.parts.get("router", 0.0))
        if shortfall > 0:
            self._contenders[block_id], self._picks = match.plus({why: shortfall}), None
        return True

    def picks(self) -> list[Pick[B]]:
        """Best first."""
        if self._picks is None:
            self._picks = self._ranked()
        return self._picks

    def _ranked(self) -> list[Pick[B]]:
        picks: dict[str, Pick[B]] = {}
        for match in sorted(self._contenders.values(), key=lambda match: (-match.score, match.item.id)):
            pick = self._merged(match) or Pick(
                match.item.id, match, (match.item,), None, self._left_out(match.item)
            )
            picks.setdefault(pick.id, pick)
        return list(picks.values())

    def _merged(self, match: Match[B]) -> Pick[B] | None:
        if (node := self._overlay.merged_into(match.item.id)) is None:
            return None
        found = (self._scores.of(block_id) for block_id in node.compacted_from)
        blocks = tuple(
            m.item for m in found if m and self.admits(m.item) and self._overlay.is_unchanged(m.item)
        )
        return Pick(node.id, match, blocks, frozenset(node.units)) if len(blocks) == 2 else None

    def _left_out(self, block: B) -> frozenset[str]:
        parts = self._parts.get(block.id)
        if not parts or not self._overlay.is_unchanged(block):
            return frozenset()
        best = max(similarity for _, similarity in parts)
        unrelated = (
            node for node, similarity in parts if best >= _PART_FLOOR and similarity < best - _PART_MARGIN
        )
        return frozenset(unit_id for node in unrelated for _, unit_id in node.units)
