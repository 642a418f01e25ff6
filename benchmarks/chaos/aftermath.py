"""What a chaos run leaves to be checked."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import psycopg

from benchmarks.chaos.deployment import Deployment
from benchmarks.chaos.writes import CAPS, Clients

BUDGET = 1_000_000_000
ALLOWANCE = 8000
"""The part of the budget that is left to the thrifty tenant."""


@dataclass(frozen=True)
class Spending:
    """The thrifty tenant's, once every other tenant had caught up."""

    billed: int
    """Tokens, as the model counted them."""
    booked: int
    """Tokens, as the service did."""
    was_held_back: bool


@dataclass(frozen=True)
class Aftermath:
    deployment: Deployment
    database: psycopg.Connection
    clients: Clients
    kills: Counter[str]
    model_calls: int
    model_faults: Counter[str]
    spending: Spending
    seconds: dict[str, float]
    patience: float
    """Seconds for which a workflow may still be busy."""

    def ops_by_cycle(self) -> dict[str, Counter[str]]:
        cycles: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for cycle, ops in self.database.execute("SELECT cycle_key, ops FROM witness.packs"):
            cycles[cycle].update(ops)
        return cycles

    def cycles_at_a_cap(self) -> int:
        return sum(any(ops[op] == cap for op, cap in CAPS) for ops in self.ops_by_cycle().values())

    def figures(self) -> Iterator[str]:
        kinds = Counter(
            "episodes" if each.is_episode else "memories" for each, _ in self.clients.acknowledged
        )
        cycles = self.ops_by_cycle()
        yield f"Acknowledged: {_listed(kinds)}"
        yield f"Requests sent again after: {_listed(self.clients.failures)}"
        yield f"Kills: {_listed(self.kills)}"
        yield f"Model requests: {self.model_calls:,}, of which failed with: {_listed(self.model_faults)}"
        yield f"Cycles that promoted a pack: {len(cycles):,}, of which at a cap: {self.cycles_at_a_cap():,}"
        yield f"Structural ops: {_listed(sum(cycles.values(), Counter()))}"
        yield f"Of the last {ALLOWANCE:,} tokens: {self.spending.billed:,} billed, {self.spending.booked:,} booked"
        yield "Seconds: " + ", ".join(f"{phase} {seconds:.0f}" for phase, seconds in self.seconds.items())


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items())) or "none"
