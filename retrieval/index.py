"""Keeps busy scopes in memory, each checked against its version in Postgres before it is searched."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

from afterwit.models import MemoryKind
from afterwit.retrieval.overlay import NO_PACK, Overlay
from afterwit.retrieval.shelf import Shelf
from afterwit.retrieval.timeline import Timeline
from afterwit.store import memories, packs, scopes, skills, topics
from afterwit.store.database import Database, DatabaseUnavailableError, Tx
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Profile
from afterwit.store.scopes import ScopeKey, Searchable, Version
from afterwit.store.skills import StoredSkill
from afterwit.store.tables import EVERYONE
from afterwit.store.topics import Topic

_MAX_ROWS = 60_000
_HEAVIEST_SCOPE = _MAX_ROWS // 4  # Counted in full, a huge scope would be dropped by any other recall.
_ROWS_PER_SCOPE = 5  # What an empty scope weighs.
LOADED_WHILE_WAITING = 20_000
"""A scope with more memories takes over a second to load, so Postgres gives the candidates meanwhile."""
_CANDIDATES = 1000


class ScopeIndex:
    def __init__(self, key: ScopeKey, embedding_model: str) -> None:
        self.key = key
        self.profile: Profile | None = None
        self.holdout_rate: float | None = None
        self.overlay = NO_PACK
        self.lock = threading.Lock()
        self.is_loading = False
        self.is_partial = False
        self._embedding_model = embedding_model
        self._clear()

    def _clear(self) -> None:
        self._version = 0
        self._timeline = Timeline()
        self.memories: Shelf[StoredMemory] = Shelf(self._embedding_model, self._timeline)
        self.skills: Shelf[StoredSkill] = Shelf(self._embedding_model)
        self.topics: Shelf[Topic] = Shelf(self._embedding_model)
        self.skills_since: dict[str, datetime] = {}
        # Preferences, and lessons by their topic, which can be served whatever their own text scores.
        self.preferences: dict[str, StoredMemory] = {}
        self.lessons: dict[str, set[str]] = {}
        self.has_skill_topics = False

    def __len__(self) -> int:
        return len(self.memories) + len(self.skills) + len(self.topics)

    def is_cold(self, version: Version) -> bool:
        return self._version < max(1, version.purged_at)

    def may_hold_erased(self, purged_at: int | None) -> bool:
        """Given the version at which its scope last lost rows, or None if the scope is gone."""
        return purged_at is None or 0 < self._version < purged_at

    def catch_up(self, tx: Tx, version: Version) -> None:
        if version.current >= self._version:  # Otherwise another thread has already seen further.
            since = 0 if self.is_cold(version) else self._version
            self._take_in(tx, version, memories.changed_since(tx, self.key, since))

    def stand_in(self, tx: Tx, version: Version, near: Searchable) -> "ScopeIndex":
        """An index for one query, with only the memories that may bear on it."""
        partial = ScopeIndex(self.key, self._embedding_model)
        partial.is_partial = True
        partial._take_in(tx, version, [memories.candidates(tx, self.key, near, _CANDIDATES)])
        return partial

    def _take_in(
        self, tx: Tx, version: Version, pages: Iterable[Sequence[tuple[StoredMemory, Searchable]]]
    ) -> None:
        self.profile, self.holdout_rate = version.profile, version.holdout_rate
        if version.pack_id != self.overlay.pack_id:
            pack = packs.load(tx, self.key.agent_id, version.pack_id) if version.pack_id else None
            self.overlay = Overlay(pack, self._embedding_model)
        if self._version == version.current:
            return
        if self._version < version.purged_at:
            self._clear()
        for page in pages:
            self.memories.put(page)
            for memory, searchable in page:
                self._timeline.put(self.memories.slots[memory.id], memory, searchable.terms)
                if memory.kind == MemoryKind.preference:
                    self.preferences[memory.id] = memory
                if memory.topic_id:
                    self.lessons.setdefault(memory.topic_id, set()).add(memory.id)
        if self.key.user_id == EVERYONE:
            changed_skills = list(skills.changed_since(tx, self.key.agent_id, self._version))
            self.skills.put(changed_skills)
            self.skills_since |= {skill.name: skill.created_at for skill, _ in changed_skills}
            changed_topics = list(topics.changed_since(tx, self.key.agent_id, self._version))
            self.topics.put(changed_topics)
            self.has_skill_topics |= any(topic.skill_id for topic, _ in changed_topics)
        self._version = version.current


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
        versions = sorted(scopes.visible_from(tx, scope).items())
        if scope not in dict(versions):
            self._drop(tx.tenant_id, scope)  # Its user may have been erased.
        indexes = [self._usable(tx, self._get(tx.tenant_id, key), version, near) for key, version in versions]
        with ExitStack() as held:
            # Narrowest first: loading one user's rows must not hold up the agent's other users.
            for index, (_, version) in reversed(list(zip(indexes, versions, strict=True))):
                held.enter_context(index.lock)
                index.catch_up(tx, version)
            yield indexes
        self._weigh(tx.tenant_id, indexes)

    def drop_erased(self) -> int:
        """No recall would serve these copies, but until one came they would stay in memory."""
        by_tenant: defaultdict[str, dict[ScopeKey, ScopeIndex]] = defaultdict(dict)
        with self._lock:
            for (tenant_id, key), (index, _) in self._cached.items():
                by_tenant[tenant_id][key] = index
        erased = []
        for tenant_id, held in by_tenant.items():
            with self._database.autocommit(tenant_id) as tx:
                purged_at = scopes.purged_versions(tx, held)
            erased += [(tenant_id, key) for key in held if held[key].may_hold_erased(purged_at.get(key))]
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

    def _usable(self, tx: Tx, index: ScopeIndex, version: Version, near: Searchable | None) -> ScopeIndex:
        if near is None or not index.is_cold(version):
            return index
        if not index.is_loading and not memories.outnumber(tx, index.key, LOADED_WHILE_WAITING):
            return index
        partial = index.stand_in(tx, version, near)
        with self._lock:
            if not index.is_loading:
                index.is_loading = True
                threading.Thread(target=self._load, args=[tx.tenant_id, index, version], daemon=True).start()
        return partial

    def _load(self, tenant_id: str, index: ScopeIndex, version: Version) -> None:
        try:
            with index.lock, self._database.autocommit(tenant_id) as tx:
                index.catch_up(tx, version)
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
