"""What a deployment has chosen about review, holdout and notices."""

from dataclasses import dataclass, field
from typing import Literal

from afterwit.models import Governance
from afterwit.store import agents
from afterwit.store.database import Tx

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

    def reviews_everything(self, tx: Tx, agent_id: str) -> bool:
        return (
            agents.get(tx, agent_id).settings.governance_mode or self.governance
        ) == Governance.propose_only
