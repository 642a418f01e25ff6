"""Simulates canaries and holdouts that are looked at after every run: `python -m benchmarks.canaries`."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from statistics import median

from afterwit.learning.trials import Comparison, Sample, verdict

SIMULATIONS = 1000
_RATES = [
    *((rate, rate) for rate in (0.1, 0.3, 0.5, 0.7, 0.9)),
    *((0.1, 0.3), (0.4, 0.6), (0.5, 0.7), (0.7, 0.9), (0.6, 0.7), (0.7, 0.5)),
]
_HOLDOUT_RUNS = 2000


@dataclass(frozen=True)
class Result:
    promoted: float
    rejected: float
    median_runs: float


def simulate_canaries(incumbent: float, candidate: float, simulations: int = SIMULATIONS) -> Result:
    chance, statuses, lengths = random.Random(0), [], []
    for _ in range(simulations):
        for runs, arms in enumerate(_looks(chance, incumbent, candidate, 0.5), 1):
            if ended := verdict(arms, timedelta()):
                statuses.append(ended.status)
                lengths.append(runs)
                break
    promoted, rejected = statuses.count("promoted"), statuses.count("rejected")
    return Result(promoted / simulations, rejected / simulations, median(lengths))


def false_lifts(success: float, holdout_rate: float, simulations: int = SIMULATIONS) -> float:
    """The share of holdouts with no true lift that are ever called significant."""
    chance = random.Random(0)
    trials = (_looks(chance, success, success, holdout_rate) for _ in range(simulations))
    return sum(any(arms.sign for arms in islice(looks, _HOLDOUT_RUNS)) for looks in trials) / simulations


def _looks(chance: random.Random, control: float, treated: float, share: float) -> Iterator[Comparison]:
    """Each run is by a new user, who is in the control arm with the chance `share`."""
    arms = [Sample(), Sample()]
    while True:
        at = chance.random() >= share
        arms[at] = Sample(arms[at].units + 1, arms[at].total + (chance.random() < (control, treated)[at]))
        yield Comparison(*arms)


def main() -> None:
    print("| Incumbent | Candidate | Promoted | Rejected | Median runs |\n|---|---|---|---|---|")
    for rates in _RATES:
        result = simulate_canaries(*rates)
        shares = (f"{rates[0]:.0%}", f"{rates[1]:.0%}", f"{result.promoted:.1%}", f"{result.rejected:.1%}")
        print(f"| {' | '.join(shares)} | {result.median_runs:.0f} |", flush=True)
    print(f"\nA holdout of 10% with no lift, ever significant in {_HOLDOUT_RUNS:,} runs:")
    for success in (0.5, 0.9):
        print(f"{false_lifts(success, 0.1):.1%} at a success rate of {success:.0%}")


if __name__ == "__main__":
    main()
