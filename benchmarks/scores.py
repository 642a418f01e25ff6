"""A benchmark's figures, each beside its peers' and the bar that it must reach."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Bar:
    limit: float
    is_floor: bool

    def is_met(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit

    def verdict(self, value: float, spelling: str = "g") -> str:
        bar = f"at {'least' if self.is_floor else 'most'} {self.limit:{spelling}}"
        return bar if self.is_met(value) else f"{bar}: **missed**"


def at_least(limit: float) -> Bar:
    return Bar(limit, is_floor=True)


def at_most(limit: float) -> Bar:
    return Bar(limit, is_floor=False)


@dataclass(frozen=True)
class Score:
    name: str
    value: float
    spelling: str = ".1f"
    """A format specification."""
    bar: Bar | None = None
    peers: Mapping[str, float] = field(default_factory=dict)
    """NaN for one that could not be measured."""

    def spell(self, value: float) -> str:
        return "failed" if math.isnan(value) else format(value, self.spelling)


def table(scores: Iterable[Score]) -> str:
    """In Markdown, without the columns that would be empty."""
    rows = [["", "Afterwit", "Target", "Peers"], *map(_cells, scores)]
    used = [column for column in zip(*rows, strict=True) if any(column[1:])]
    head, *body = (f"| {' | '.join(cells)} |" for cells in zip(*used, strict=True))
    return "\n".join([head, "|---" * len(used) + "|", *body])


def _cells(score: Score) -> list[str]:
    target = score.bar.verdict(score.value, score.spelling) if score.bar else ""
    peers = "; ".join(f"{peer} {score.spell(value)}" for peer, value in score.peers.items())
    return [score.name, score.spell(score.value), target, peers]
