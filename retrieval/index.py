"""Keeps busy scopes in memory, each checked against its version in Postgres before it is searched."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from afterwit.retrieval.scope_index import ScopeIndex
from afterwit.store import memories, scopes
from afterwit.store.database import Database, DatabaseUnavailableError, Tx
from afterwit.store.scopes import ScopeKey, ScopeState, Searchable

_MAX_ROWS = 60_000
_HEAVIEST_SCOPE = _MAX_ROWS // 4  # If a huge scope counted in full, any other recall would evict it.
_ROWS_PER_SCOPE = 5  # What an empty scope weighs.
LOADED_WHILE_WAITING = 20_000
"""A scope with more memories takes over a second to load, so Postgres gives the candidates meanwhile."""


class Indexes:
    """The least recently used scopes are dropped once all together hold too many rows."""

    def __init__(self, database: Database, embedding_model: str) -> None:
        self._database, self._embedding_model = database, embedding_model
        self._lock = threading.Lock()
        self._cached: OrderedDict[tuple[str, ScopeKey], tuple[ScopeIndex, int]] = OrderedDict()
        self._rows = 0

    @contextmanager
    def visible_from(
        self, tx: Tx, scope: ScopeKey, near: Searchable | None = None
    ) -> Iterator[list[ScopeIndex]]:
        """Holds the tenant's, the agent's and the user's index, in that order, with all that is committed.

        A caller that says what it looks for does not wait for a large scope to load, and gets a partial index.
        """
        states = sorted(scopes.visible_from(tx, scope).items())
        if scope not in dict(states):
            self._drop(tx.tenant_id, scope)  # Its user may have been erased.
        indexes = [self._usable(tx, self._get(tx.tenant_id, key), state, near) for key, state in states]
        with ExitStack() as locks:
            # Narrowest first: loading one user's rows must not hold up the agent's other users.
            for index, (_, state) in reversed(list(zip(indexes, states, strict=True))):
                locks.enter_context(index.lock)
                index.catch_up(tx, state)
            yield indexes
        self._weigh(tx.tenant_id, indexes)

    def drop_erased(self) -> int:
        """Drops the indexes that may hold erased text. No recall would serve it, but it would stay in memory."""
        by_tenant: defaultdict[str, dict[ScopeKey, ScopeIndex]] = defaultdict(dict)
        with self._lock:
            for (tenant_id, key), (index, _) in self._cached.items():
                by_tenant[tenant_id][key] = index
        erased = []
        for tenant_id, cached in by_tenant.items():
            with self._database.autocommit(tenant_id) as tx:
                purged_at = scopes.purged_versions(tx, cached)
            erased += [(tenant_id, key) for key in cached if cached[key].may_hold_erased(purged_at.get(key))]
        for tenant_id, key in erased:
            self._drop(tenant_id, key)
        return len(erased)

    @contextmanager
    def dropping_erased(self, *, every_seconds: float = 60) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(every_seconds):
                with suppress(DatabaseUnavailableError):
                    self.drop_erased()

        threading.Thread(target=watch, name="drop-erased", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def has_topics(self, tenant_id: str, agent_id: str) -> bool:
        """As far as this process knows. It takes no lock, so that a query can be prepared before any is held."""
        entry = self._cached.get((tenant_id, ScopeKey(agent_id)))
        return bool(entry and len(entry[0].topics))

    def _usable(self, tx: Tx, index: ScopeIndex, state: ScopeState, near: Searchable | None) -> ScopeIndex:
        if near is None or not index.is_cold(state):
            return index
        if not index.is_loading and not memories.outnumber(tx, index.key, LOADED_WHILE_WAITING):
            return index
        partial = index.partial_for(tx, state, near)
        with self._lock:
            if not index.is_loading:
                index.is_loading = True
                threading.Thread(target=self._load, args=[tx.tenant_id, index, state], daemon=True).start()
        return partial

    def _load(self, tenant_id: str, index: ScopeIndex, state: ScopeState) -> None:
        try:
            with index.lock, self._database.autocommit(tenant_id) as tx:
                index.catch_up(tx, state)
        finally:
            index.is_loading = False

    def _get(self, tenant_id: str, key: ScopeKey) -> ScopeIndex:
        with self._lock:
            if (tenant_id, key) not in self._cached:
                self._cached[tenant_id, key] = (ScopeIndex(key, self._embedding_model), 0)
            self._cached.move_to_end((tenant_id, key))
            return self._cached[tenant_id, key][0]

    def _drop(self, tenant_id: str, key: ScopeKey) -> None:
        with self._lock:
            if entry := self._cached.pop((tenant_id, key), None):
                self._rows -= entry[1]

    def _weigh(self, tenant_id: str, indexes: list[ScopeIndex]) -> None:
        with self._lock:
            for index in indexes:
                if entry := self._cached.get((tenant_id, index.key)):
                    rows = min(len(entry[0]), _HEAVIEST_SCOPE) + _ROWS_PER_SCOPE
                    self._rows += rows - entry[1]
                    self._cached[tenant_id, index.key] = (entry[0], rows)
            while self._rows > _MAX_ROWS and len(self._cached) > len(indexes):
                self._rows -= self._cached.popitem(last=False)[1][1]
