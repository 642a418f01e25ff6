"""What a deployment has chosen about review, holdout, notices and what is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from afterwit.models import Governance
from afterwit.store import agents
from afterwit.store.database import Tx

T = TypeVar("T")

CaptureMode = Literal["full", "outcomes"]
WebhookEvent = Literal["changeset.proposed", "changeset.reviewed", "memory.pending"]


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: str | None = field(repr=False)
    events: frozenset[str]


@dataclass(frozen=True)
class Policy:
    governance: Governance = Governance.auto
    holdout_rate: float = 0.0
    webhook: Webhook | None = None
    capture_mode: CaptureMode = "full"
    episode_retention_days: int = 90
    audit_retention_days: int = 365

    def captured(self, whole: T, textless: Callable[[T], T]) -> T:
        """As much of what an agent sent as may be stored."""
        return whole if self.capture_mode == "full" else textless(whole)

    def reviews_everything(self, tx: Tx, agent_id: str) -> bool:
        return (
            agents.get(tx, agent_id).settings.governance_mode or self.governance
        ) == Governance.propose_only
