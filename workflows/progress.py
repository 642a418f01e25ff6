"""The state of `AgentLearning`."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from afterwit.activities.base import AgentRef, Counts
from afterwit.service.agents import Stock
from afterwit.workflows.consulting import ModelProgress
from afterwit.workflows.plasticity import Plasticity


@dataclass(frozen=True)
class Debounce:
    """Learning starts once runs have stopped coming for `quiet`, or `longest` after the first of them."""

    quiet: timedelta = timedelta(seconds=5)
    longest: timedelta = timedelta(seconds=30)


@dataclass
class Progress:
    """All of the workflow's state. It travels whole through continue-as-new."""

    agent: AgentRef
    debounce: Debounce = Debounce()
    first_nudge_at: datetime | None = None
    live_due_at: datetime | None = None
    urgent: bool = False
    draining_live: bool = False
    """The debounce is over, so cycles take live runs until none is left."""
    draining: bool = False
    """Work may be left, so the next cycle waits for no nudge."""
    look_again: bool = False
    """The language model has read runs, which may have left work for a cycle."""
    pending: Stock = field(default_factory=Stock)
    cycles: int = 0
    totals: Counts = field(default_factory=dict)
    failures_in_a_row: int = 0
    last_failure: str | None = None
    model: ModelProgress = field(default_factory=ModelProgress)
    plasticity: Plasticity = field(default_factory=Plasticity)
    last_pack_decision: str | None = None

    def count(self, counts: Counts) -> None:
        self.totals = dict(Counter(self.totals) + Counter(counts))

    def account(self) -> str:
        """Markdown for Temporal's UI."""
        facts = {
            **dict(sorted((Counter(self.totals) + Counter(self.model.totals)).items())),
            "last pack decision": self.last_pack_decision,
            "waiting for": self.model.waiting_for,
            "last failure": self.last_failure,
        }
        lines = (f"- {name.replace('_', ' ')}: {value}" for name, value in facts.items() if value)
        return "\n".join((f"So far, in {self.cycles} cycle{'s' * (self.cycles != 1)}:", *lines))
