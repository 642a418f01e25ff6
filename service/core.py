from dataclasses import dataclass, field

from afterwit.llm.model import LanguageModel
from afterwit.retrieval.embedder import Embedder
from afterwit.retrieval.index import Indexes
from afterwit.store.database import Database


@dataclass
class Core:
    """What every operation works with."""

    database: Database
    embedder: Embedder
    model: LanguageModel | None = None
    indexes: Indexes = field(init=False)

    def __post_init__(self) -> None:
        self.indexes = Indexes(self.embedder.model)
