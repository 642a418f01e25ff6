"""One scope's memories, skills, topics and active pack, copied into this process to be searched."""

import threading
from collections.abc import Iterable, Sequence
from datetime import datetime

from afterwit.models import MemoryKind
from afterwit.retrieval.overlay import NO_PACK, Overlay
from afterwit.retrieval.shelf import Shelf
from afterwit.retrieval.timeline import Timeline
from afterwit.store import memories, packs, skills, topics
from afterwit.store.database import Tx
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Profile
from afterwit.store.scopes import ScopeKey, ScopeState, Searchable
from afterwit.store.skills import StoredSkill
from afterwit.store.tables import EVERYONE
from afterwit.store.topics import Topic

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

    def is_cold(self, state: ScopeState) -> bool:
        """Whether it has to load from the start: it is new, or its scope has lost rows."""
        return self._version < max(1, state.purged_at)

    def may_hold_erased(self, purged_at: int | None) -> bool:
        """Given the version at which its scope last lost rows, or None if the scope is gone."""
        return purged_at is None or 0 < self._version < purged_at

    def catch_up(self, tx: Tx, state: ScopeState) -> None:
        if state.version >= self._version:  # Otherwise another thread has already seen further.
            since = 0 if self.is_cold(state) else self._version
            self._take_in(tx, state, memories.changed_since(tx, self.key, since))

    def partial_for(self, tx: Tx, state: ScopeState, near: Searchable) -> "ScopeIndex":
        """An index for one query, with only the memories that may bear on it."""
        partial = ScopeIndex(self.key, self._embedding_model)
        partial.is_partial = True
        partial._take_in(tx, state, [memories.candidates(tx, self.key, near, _CANDIDATES)])
        return partial

    def _take_in(
        self, tx: Tx, state: ScopeState, pages: Iterable[Sequence[tuple[StoredMemory, Searchable]]]
    ) -> None:
        self.profile, self.holdout_rate = state.profile, state.holdout_rate
        if state.pack_id != self.overlay.pack_id:
            pack = packs.load(tx, self.key.agent_id, state.pack_id) if state.pack_id else None
            self.overlay = Overlay(pack, self._embedding_model)
        if self._version == state.version:
            return
        if self._version < state.purged_at:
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
        self._version = state.version
