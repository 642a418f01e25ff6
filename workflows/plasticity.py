"""The gates and caps on structural ops. They are state of `AgentLearning`, so no retry or restart resets them."""

from dataclasses import dataclass, field

from afterwit.models import AgentSettings, OpCounts


@dataclass
class Plasticity:
    settings: AgentSettings = field(default_factory=AgentSettings)
    interactions: int = 0
    feedback_events: int = 0
    """Both are counted only as far as a gate needs."""
    granted: OpCounts = field(default_factory=OpCounts)
    spent: OpCounts = field(default_factory=OpCounts)
    """What the current cycle, or else the last, may apply and has applied."""

    def open_cycle(self) -> OpCounts:
        settings = self.settings
        may_reshape = self.feedback_events >= settings.reshape_after_feedback
        self.granted = OpCounts(
            split=settings.split_cap * may_reshape,
            merge=settings.merge_cap * may_reshape,
            prune=settings.prune_cap * may_reshape,
            connect=settings.connect_cap * (self.interactions >= settings.connect_after_interactions),
        )
        self.spent = OpCounts()
        return self.granted
