"""Where the marks of a chart go. Templates draw them as SVG."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from afterwit.learning.packs.graph import Edge, Graph, Node
from afterwit.service.history import Trend
from afterwit.store.history import Period

_TICKS = 4


class Column(NamedTuple):
    """Positions and lengths are percentages of the plot, from its top left."""

    period: Period
    label: str
    x: float
    y: float | None
    """Of the success rate, if any run was labelled."""
    volume: float
    has_tick: bool


class Arc(NamedTuple):
    first_row: int
    last_row: int
    kind: str


def success_chart(trend: Trend) -> list[Column]:
    count, busiest = len(trend.periods), max((period.runs for period in trend.periods), default=0)
    ticks = {int((tick + 0.5) * count / _TICKS) for tick in range(_TICKS)}
    pattern = _time_pattern(trend.width)
    return [
        Column(
            period,
            label=period.start.strftime(pattern).removeprefix("0" if "%d" in pattern else ""),
            x=round(100 * (at + 0.5) / count, 2),
            y=None if period.rewards.mean is None else round(100 * (1 - period.rewards.mean), 2),
            volume=round(100 * period.runs / (busiest or 1), 2),
            has_tick=at in ticks,
        )
        for at, period in enumerate(trend.periods)
    ]


def _time_pattern(width: timedelta) -> str:
    if width >= timedelta(days=1):
        return "%d %b"
    if width >= timedelta(hours=1):
        return "%d %b %Hh"
    return "%H:%M" if width >= timedelta(minutes=1) else "%H:%M:%S"


def in_drawing_order(graph: Graph) -> list[Node]:
    """Linked blocks first and next to each other, so that arcs are short; then the pruned; then by strength."""
    neighbours = defaultdict(list)
    for edge in graph.edges:
        neighbours[edge.source].append(edge.target)
    ranked = sorted(
        graph.nodes, key=lambda node: (node.id not in neighbours, not node.pruned, -node.strength)
    )
    unplaced, order = {node.id: node for node in ranked}, []
    for start in ranked:
        reached = [start.id]
        while reached:
            if node := unplaced.pop(reached.pop(), None):
                order.append(node)
                reached += neighbours.get(node.id, ())
    return order


def arcs(nodes: Sequence[Node], edges: Iterable[Edge]) -> list[Arc]:
    """One for each pair of these nodes that an edge joins, in either direction."""
    rows = {node.id: row for row, node in enumerate(nodes)}
    ends = ((rows[e.source], rows[e.target], e.kind) for e in edges if e.source in rows and e.target in rows)
    return sorted({Arc(min(one, other), max(one, other), kind) for one, other, kind in ends})
