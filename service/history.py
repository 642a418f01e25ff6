"""Looking back over an agent's runs, and at whether they go better than they did."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from afterwit.learning.trials import MIN_UNITS, Comparison, Sample
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import history
from afterwit.store.history import Period, RunLine, Which

_MOST_PERIODS = 40
_WIDTHS = (
    *(timedelta(seconds=count) for count in (1, 5, 15)),
    *(timedelta(minutes=count) for count in (1, 5, 15)),
    *(timedelta(hours=count) for count in (1, 6)),
    *(timedelta(days=count) for count in (1, 7)),
)
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Trend:
    periods: Sequence[Period]
    width: timedelta
    last_run_at: datetime | None = None

    @property
    def change(self) -> Comparison:
        """The latest tenth of the labelled runs against the first tenth, or as many more as a comparison needs."""
        rewards = [period.rewards for period in self.periods if period.rewards.units]
        total = sum(each.units for each in rewards)
        wanted = min(max(MIN_UNITS, total // 10), total // 2)
        latest = _leading(rewards[1:][::-1] or rewards, wanted)
        first = _leading(rewards[: len(rewards) - len(latest)], wanted)
        return Comparison(_pooled(first), _pooled(latest))


def success_trend(core: Core, caller: Caller, agent_id: str, longest: timedelta) -> Trend:
    """Up to the agent's last run, so that imported history and an idle agent have one too."""
    with core.database.autocommit(caller.tenant_id) as tx:
        if (span := history.span(tx, agent_id, longest)) is None:
            return Trend([], _WIDTHS[0])
        first, last = span
        width = next((each for each in _WIDTHS if last - first < each * _MOST_PERIODS), _WIDTHS[-1])
        return Trend(
            history.periods(tx, agent_id, first - (first - _A_MONDAY) % width, last, width), width, last
        )


def list_runs(
    core: Core, caller: Caller, agent_id: str, which: Which, *, limit: int, after: str | None
) -> list[RunLine]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return history.page(tx, agent_id, which, limit=limit, after=after)


def _leading(samples: Sequence[Sample], units: int) -> Sequence[Sample]:
    """The fewest from the start that hold so many units, or all of them."""
    return samples[: bisect_left(list(accumulate(each.units for each in samples)), units) + 1]


def _pooled(samples: Sequence[Sample]) -> Sample:
    return Sample(sum(each.units for each in samples), sum(each.total for each in samples))
