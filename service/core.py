from afterwit.llm.model import LanguageModel
from afterwit.retrieval.embedder import Embedder
from afterwit.retrieval.index import Indexes
from afterwit.store.database import Database


class Core:
    """What every operation works with."""

    def __init__(
        self,
        database: Database,
        embedder: Embedder,
        model: LanguageModel | None = None,
        hurried_embedder: Embedder | None = None,
    ) -> None:
        self.database = database
        self.embedder = embedder
        # The same vectors, for a request that would rather go without them than wait.
        self.hurried_embedder = hurried_embedder or embedder
        self.model = model
        self.indexes = Indexes(embedder.model)
