"""Randomised trials: who is in which arm, and what their rewards show.

The interval is a normal-mixture confidence sequence: it holds at all looks together, so looking after
every run does not make a difference appear.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betaincinv

MIN_UNITS = 20
"""In each arm. With fewer, a mean is too far from normal."""
MAX_UNITS = 300
MAX_AGE = timedelta(days=14)
_MISS = 0.1
"""The chance that an interval ever misses the truth, half of it on each side."""
_LIKELY_DIFFERENCE = 0.2
"""The spread of the mixture. It decides which differences are found soonest, and not the rate of errors."""


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Sample:
    """One arm. Each unit adds the mean reward of its runs, from 0 to 1."""

    units: int = 0
    total: float = 0.0

    @property
    def mean(self) -> float | None:
        return self.total / self.units if self.units else None


@dataclass(frozen=True, slots=True)
class Comparison:
    control: Sample = Sample()
    treated: Sample = Sample()

    @property
    def difference(self) -> float | None:
        control, treated = self.control.mean, self.treated.mean
        return None if control is None or treated is None else treated - control

    @property
    def interval(self) -> Interval | None:
        if (difference := self.difference) is None or self.smaller_arm < MIN_UNITS:
            return None
        variance = self._variance()
        growth = 1 + _LIKELY_DIFFERENCE**2 / variance
        margin = math.sqrt(variance * growth / (growth - 1) * math.log(growth / _MISS**2))
        return Interval(max(-1.0, difference - margin), min(1.0, difference + margin))

    @property
    def sign(self) -> int:
        """1 if the treated arm is shown to be better, -1 if worse, and 0 while that is not known."""
        interval = self.interval
        return (interval.low > 0) - (interval.high < 0) if interval else 0

    @property
    def chance_of_gain(self) -> float | None:
        """For display: unlike the interval, it does not allow for repeated looks."""
        difference = self.difference
        return None if difference is None else NormalDist().cdf(difference / math.sqrt(self._variance()))

    @property
    def smaller_arm(self) -> int:
        return min(self.control.units, self.treated.units)

    def _variance(self) -> float:
        """A small arm with a lucky streak must not look steadier than both together."""
        arms = (self.control, self.treated)
        pooled = _most_variance(Sample(sum(arm.units for arm in arms), sum(arm.total for arm in arms)))
        return sum(max(pooled, _most_variance(arm)) / arm.units for arm in arms)


class Verdict(NamedTuple):
    status: Literal["promoted", "rejected", "expired"]
    reason: str


def verdict(arms: Comparison, age: timedelta) -> Verdict | None:
    """None while the canary should go on."""
    if arms.sign > 0:
        return Verdict("promoted", f"The candidate did better: {account(arms)}.")
    if arms.sign < 0:
        return Verdict("rejected", f"The candidate did worse: {account(arms)}.")
    if arms.smaller_arm >= MAX_UNITS:
        return Verdict("expired", f"No difference was shown by {MAX_UNITS} units an arm: {account(arms)}.")
    if age >= MAX_AGE:
        return Verdict("expired", f"No difference was shown in {MAX_AGE.days} days: {account(arms)}.")
    return None


def account(arms: Comparison) -> str:
    candidate, incumbent = (
        f"{arm.mean:.0%} of {arm.units}" if arm.units else "no runs" for arm in (arms.treated, arms.control)
    )
    return f"candidate {candidate}, incumbent {incumbent}"


def draw(tenant_id: str, trial: str, agent_id: str, unit: str) -> float:
    """Uniform from 0 to 1, the same on every replica, and independent between trials and between agents."""
    hashed = blake2b("\x1f".join((trial, agent_id, unit)).encode(), key=tenant_id.encode(), digest_size=6)
    return int.from_bytes(hashed.digest()) / (1 << 48)


def success_intervals(samples: Sequence[Sample]) -> list[Interval]:
    """The middle 90% of each one's Beta(1, 1) posterior."""
    counts = np.array([(1 + each.total, 1 + each.units - each.total) for each in samples]).reshape(-1, 2)
    bounds = betaincinv(counts[:, :1], counts[:, 1:], [_MISS / 2, 1 - _MISS / 2])
    return [Interval(*pair) for pair in bounds.round(4).tolist()]


def _most_variance(sample: Sample) -> float:
    """No reward from 0 to 1 varies more than a coin with the same mean."""
    mean = (sample.total + 1) / (sample.units + 2)
    return mean * (1 - mean)
