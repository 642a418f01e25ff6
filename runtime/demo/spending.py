"""What one run of the demo spent on the language model."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterwit.llm.providers import Usage
from afterwit.models import DailyUsage

_DOLLARS_PER_MILLION = {"claude-sonnet-5-6": (2, 10), "claude-opus-5-6": (4, 20)}
"""Anthropic's list prices, for input and for output."""


@dataclass
class Spending:
    """A `Meter` that only counts."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def reserve(self, input_estimate: int, max_tokens: int) -> int:
        return max_tokens

    def settle(self, usage: Usage) -> None:
        self.calls += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens


def spent_between(before: Sequence[DailyUsage], after: Sequence[DailyUsage]) -> Spending:
    earlier = {(row.day, row.purpose): row for row in before}
    spent = Spending()
    for row in after:
        start = earlier.get((row.day, row.purpose)) or Spending()
        spent.calls += row.calls - start.calls
        spent.input_tokens += row.input_tokens - start.input_tokens
        spent.output_tokens += row.output_tokens - start.output_tokens
    return spent


def dollars(model: str, *spent: Spending) -> float | None:
    if model not in _DOLLARS_PER_MILLION:
        return None
    for_input, for_output = _DOLLARS_PER_MILLION[model]
    return sum(each.input_tokens * for_input + each.output_tokens * for_output for each in spent) / 1e6
