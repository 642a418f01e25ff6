"""What labelled runs say of each block and of each pair: use that helps strengthens, and disuse fades."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import combinations

from afterwit.learning.packs.graph import faded
from afterwit.learning.packs.router import credited, is_objection
from afterwit.models import LabelEvent

_BLOCKS_PAIRED = 6
_CRITICS_TO_PRUNE = 3

Pair = tuple[str, str]


@dataclass(slots=True)
class Strength:
    """Successes less failures as of `last_used`, each fading with age."""

    amount: float = 0.0
    last_used: date | None = None

    def add(self, amount: float, day: date) -> None:
        self.amount, self.last_used = faded(self.amount, self.last_used, day) + amount, day


class Reinforcement:
    def __init__(self, events: Sequence[LabelEvent]) -> None:
        """The events are oldest first."""
        self._events = events
        self.blocks: defaultdict[str, Strength] = defaultdict(Strength)
        self.pairs: defaultdict[Pair, Strength] = defaultdict(Strength)
        self._successes: Counter[str | Pair] = Counter()
        self._objections: defaultdict[str, list[LabelEvent]] = defaultdict(list)
        for event in events:
            for block_id in _leaders(event) if is_objection(event) else ():
                self._objections[block_id].append(event)
            skills = credited(event) if event.reward >= 0.5 else (*event.loaded, *event.skills)
            used = list(dict.fromkeys((*skills, *event.memories)))
            pairs = list(combinations(sorted(used[:_BLOCKS_PAIRED]), 2))
            amount, day = 2 * event.reward - 1, event.at.date()
            for block_id in used:
                self.blocks[block_id].add(amount, day)
            for pair in pairs:
                self.pairs[pair].add(amount, day)
            if amount > 0:
                self._successes.update((*used, *pairs))

    def togetherness(self, pair: Pair) -> float:
        """The share of the two blocks' successes that they had together."""
        return 2 * self._successes[pair] / max(1, self._successes[pair[0]] + self._successes[pair[1]])

    def is_harmful(self, block_id: str, changed_at: datetime, *, needs_contrast: bool) -> bool:
        """Several people objected when it led the recall, and it has hardly ever helped since it last changed."""
        critics = {event.witness for event in self._objections.get(block_id, ()) if event.at >= changed_at}
        if len(critics) < _CRITICS_TO_PRUNE:
            return False
        since = [event for event in self._events if event.at >= changed_at and not event.from_operator]
        led = [event for event in since if block_id in _leaders(event)]
        others = [event for event in since if block_id not in _leaders(event)]
        others_do_better = _mean_reward(others) >= 0.4 if others else not needs_contrast
        return _mean_reward(led) <= 0.2 and others_do_better


def _leaders(event: LabelEvent) -> tuple[str, ...]:
    return (*event.skills[:1], *event.memories[:1], *event.loaded)


def _mean_reward(events: Sequence[LabelEvent]) -> float:
    return sum(event.reward for event in events) / len(events)
