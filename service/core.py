from dataclasses import dataclass, field, replace
from functools import cached_property

from afterwit.llm.model import LanguageModel
from afterwit.retrieval.embedder import Embedder
from afterwit.retrieval.index import Indexes
from afterwit.service.policy import Policy
from afterwit.store.database import Database


@dataclass
class Core:
    """What every operation works with."""

    database: Database
    embedder: Embedder
    indexes: Indexes
    model: LanguageModel | None = None
    embedder_with_deadline: Embedder | None = None
    policy: Policy = field(default_factory=Policy)

    @cached_property
    def hurried(self) -> "Core":
        """For a request that would rather go without vectors than wait for them."""
        return replace(self, embedder=self.embedder_with_deadline or self.embedder)
