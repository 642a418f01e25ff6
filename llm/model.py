"""The language model as a tenant uses it: every request counts against that tenant's daily budget."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from afterwit.llm.providers import Provider, ReplyT, Usage
from afterwit.llm.questions import Question
from afterwit.llm.slots import Slots
from afterwit.store import usage
from afterwit.store.database import Database

_SHORTEST_USEFUL_REPLY = 500


class BudgetSpentError(Exception):
    def __init__(self) -> None:
        super().__init__("the daily token budget is spent")


@dataclass(frozen=True)
class LanguageModel:
    provider: Provider
    database: Database
    daily_budget: int
    """Tokens for each tenant and UTC day; 0 is unlimited."""
    max_tokens: int
    slots: Slots = field(default_factory=Slots)

    def ask(self, tenant_id: str, question: Question[ReplyT], data: dict[str, Any]) -> ReplyT:
        meter = _Meter(self, tenant_id, question.purpose)
        with self.slots.one_for(tenant_id):
            return self.provider.complete(
                question.prompt(data), question.reply_type, max_tokens=self.max_tokens, meter=meter
            )

    def probe(self, tenant_id: str) -> None:
        with self.slots.one_for(tenant_id):
            self.provider.probe(_Meter(self, tenant_id, "probe"))


class _Meter:
    """Charges the most that a request can cost before it is sent, and gives back the rest after.

    Requests in flight at once therefore cannot pass the budget together, and a crash loses no spending.
    """

    def __init__(self, model: LanguageModel, tenant_id: str, purpose: str) -> None:
        self._model, self._tenant_id, self._purpose = model, tenant_id, purpose
        self._day = datetime.now(UTC).date()
        self._reserved = Usage(0, 0)

    def reserve(self, input_estimate: int, max_tokens: int) -> int:
        with self._model.database.transaction(self._tenant_id) as tx:
            if self._model.daily_budget:
                left = self._model.daily_budget - usage.lock_and_total(tx, self._day) - input_estimate
                if left < min(max_tokens, _SHORTEST_USEFUL_REPLY):
                    raise BudgetSpentError
                max_tokens = min(max_tokens, left)
            usage.add(
                tx, self._day, self._purpose, calls=1, input_tokens=input_estimate, output_tokens=max_tokens
            )
        self._reserved = Usage(input_estimate, max_tokens)
        return max_tokens

    def settle(self, used: Usage) -> None:
        with self._model.database.autocommit(self._tenant_id) as tx:
            usage.add(
                tx,
                self._day,
                self._purpose,
                calls=0,
                input_tokens=used.input_tokens - self._reserved.input_tokens,
                output_tokens=used.output_tokens - self._reserved.output_tokens,
            )
