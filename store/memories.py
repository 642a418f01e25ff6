from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    bindparam,
    case,
    exists,
    func,
    insert,
    literal,
    or_,
    select,
    tuple_,
    update,
)

from afterwit.models import MemoryKind
from afterwit.store.database import Tx
from afterwit.store.records import Consultation, Provenance
from afterwit.store.scopes import ScopeKey, Searchable, is_comparable
from afterwit.store.tables import CURRENT, held_memories, memories

DEFAULT_CONFIDENCE = 0.8


@dataclass(frozen=True, slots=True)
class StoredMemory:
    id: str
    agent_id: str
    user_id: str
    kind: MemoryKind
    content: str
    content_key: str
    valid_from: datetime
    invalid_at: datetime | None = None
    superseded_by: str | None = None
    confidence: float = DEFAULT_CONFIDENCE
    sources: Sequence[str] = ()
    topic_id: str | None = None
    pattern: str | None = None
    consultation: Consultation | None = None
    provenance: Provenance | None = None

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey(self.agent_id, self.user_id)

    @property
    def digest(self) -> str:
        """A memory's text never changes: an edit makes a new memory."""
        return self.content_key

    def holds_at(self, moment: datetime) -> bool:
        return self.valid_from <= moment and (self.invalid_at is None or self.invalid_at > moment)


_FIELDS = tuple(StoredMemory.__dataclass_fields__)
_COLUMNS = tuple(memories.c[name] for name in _FIELDS)
HELD_COLUMNS = tuple(held_memories.c[name] for name in _FIELDS if name in held_memories.c)
_IN_PLACE_OF_TEXT = "[deleted]"
_PAGE = 2000
_MATCHED_TERMS = 12
_INDEXED = select(
    *_COLUMNS, memories.c.terms, memories.c.embedding, memories.c.embedding_model, memories.c.revision
)
_CHANGED = (
    _INDEXED.where(*(memories.c[name] == bindparam(name) for name in ("tenant_id", "agent_id", "user_id")))
    .where(tuple_(memories.c.revision, memories.c.id) > tuple_(bindparam("revision"), bindparam("id")))
    .order_by(memories.c.revision, memories.c.id)
    .limit(_PAGE)
)


def add(tx: Tx, batch: Sequence[tuple[StoredMemory, Searchable]], revision: int) -> None:
    rows = [
        {name: getattr(memory, name) for name in _FIELDS}
        | {"tenant_id": tx.tenant_id, "sources": list(memory.sources)}
        | searchable.columns(revision)
        for memory, searchable in batch
    ]
    if rows:
        tx.connection.execute(insert(memories), rows)


def change(tx: Tx, memory_id: str, revision: int, **values: object) -> None:
    where = (tx.owns(memories), memories.c.id == memory_id)
    tx.connection.execute(update(memories).where(*where).values(revision=revision, **values))


def close(tx: Tx, memory: StoredMemory, at: datetime, successor_id: str | None, revision: int) -> None:
    change(tx, memory.id, revision, invalid_at=max(at, memory.valid_from), superseded_by=successor_id)


def dismiss(tx: Tx, memory_id: str, revision: int, **values: object) -> None:
    change(tx, memory_id, revision, dismissed_at=func.clock_timestamp(), **values)


def delete(tx: Tx, memory_id: str, revision: int, embedding_model: str) -> None:
    """Leaves a row with no text, valid at no time. It names the embedder, so that `Reembed` passes it over."""
    dismiss(
        tx,
        memory_id,
        revision,
        is_deleted=True,
        content=_IN_PLACE_OF_TEXT,
        terms="",
        embedding=None,
        embedding_model=embedding_model,
        invalid_at=memories.c.valid_from,
        consultation=None,
        reason=None,
    )


def was_dismissed(tx: Tx, learned: StoredMemory) -> bool:
    """Whether a reviewer has since turned down these words, or what the same runs taught in other words."""
    row = memories.c
    same_words = (row.content_key == learned.content_key) & (row.dismissed_at >= learned.valid_from)
    same_runs = row.pattern.is_not_distinct_from(learned.pattern) & row.sources.contains(
        list(learned.sources)
    )
    found = exists().where(
        tx.owns(memories), _in_scope(learned.scope), row.dismissed_at.is_not(None), same_words | same_runs
    )
    return bool(tx.connection.scalar(select(found)))


def get(tx: Tx, memory_id: str) -> StoredMemory | None:
    return next(iter(_load(tx, memories.c.id == memory_id)), None)


def with_ids(tx: Tx, memory_ids: Collection[str], *, deleted_too: bool = False) -> list[StoredMemory]:
    found = _load(tx, memories.c.id.in_(memory_ids), deleted_too=deleted_too)
    return sorted(found, key=lambda memory: memory.id)


def copies(tx: Tx, memory: StoredMemory) -> list[StoredMemory]:
    """Every memory of its scope with its text, current or not, itself included."""
    same = (memories.c.content_key == memory.content_key) | (memories.c.content == memory.content)
    return _load(tx, _in_scope(memory.scope), same)


def latest_in_chain(tx: Tx, memory_id: str) -> StoredMemory | None:
    memory = get(tx, memory_id)
    while memory and memory.superseded_by:
        memory = get(tx, memory.superseded_by)
    return memory


def current_preferences(tx: Tx, scope: ScopeKey) -> list[StoredMemory]:
    """Newest first."""
    found = _load(tx, _in_scope(scope), CURRENT, memories.c.kind == MemoryKind.preference)
    return sorted(found, key=lambda memory: (memory.valid_from, memory.id), reverse=True)


def citing(tx: Tx, scope: ScopeKey, episode_ids: Sequence[str]) -> list[StoredMemory]:
    """The memories, current or not, that have one of the episodes as a source."""
    return _load(tx, _in_scope(scope), memories.c.sources.overlap(episode_ids))


def taught_by(tx: Tx, scope: ScopeKey, episode_ids: Sequence[str]) -> set[tuple[str, str]]:
    """The content key of each memory, current or not, that cites one of the episodes; with each of its sources."""
    found = citing(tx, scope, episode_ids)
    return {(memory.content_key, source) for memory in found for source in memory.sources}


def current_by_content(tx: Tx, scope: ScopeKey, content_keys: Collection[str]) -> dict[str, StoredMemory]:
    found = _load(tx, _in_scope(scope), CURRENT, memories.c.content_key.in_(content_keys))
    return {memory.content_key: memory for memory in found}


def same_statement(tx: Tx, memory: StoredMemory) -> StoredMemory | None:
    """A stored memory, current or not, with this one's scope, content and date."""
    same = (memories.c.content_key == memory.content_key, memories.c.valid_from == memory.valid_from)
    return next(iter(_load(tx, _in_scope(memory.scope), *same)), None)


def current_lessons(tx: Tx, pattern: str, user_ids: Collection[str]) -> list[StoredMemory]:
    """The users' own lessons of this pattern, live or held for review."""
    held = select(*HELD_COLUMNS).where(
        tx.owns(held_memories), held_memories.c.pattern == pattern, held_memories.c.user_id.in_(user_ids)
    )
    # In this order, one that is approved meanwhile is not missed.
    waiting = [StoredMemory(**row._asdict()) for row in tx.connection.execute(held)]
    return waiting + _load(tx, CURRENT, memories.c.pattern == pattern, memories.c.user_id.in_(user_ids))


def has_neighbour_between(
    tx: Tx, memory: StoredMemory, like: Searchable, until: datetime, similarity: float
) -> bool:
    """Whether something this close in meaning was said after the memory and before `until`."""
    comparable = (
        select(memories.c.embedding.cosine_distance(like.embedding).label("distance"))
        .where(tx.owns(memories), _in_scope(memory.scope), CURRENT, memories.c.valid_from > memory.valid_from)
        .where(memories.c.valid_from < until, is_comparable(memories, like))
        .order_by(memories.c.revision.desc())
        .limit(1000)
        .subquery()
    )
    return bool(tx.connection.scalar(select(exists().where(comparable.c.distance <= 1 - similarity))))


def page(
    tx: Tx,
    agent_id: str,
    *,
    user_id: str | None,
    limit: int,
    kind: MemoryKind | None = None,
    words: Sequence[str] = (),
    as_of: datetime | None = None,
    include_history: bool = False,
    after: str | None = None,
) -> list[StoredMemory]:
    query = select(*_COLUMNS).where(tx.owns(memories, agent_id), ~memories.c.is_deleted)
    query = query.where(*(memories.c.content.icontains(word, autoescape=True) for word in words))
    if user_id is not None:
        query = query.where(memories.c.user_id == user_id)
    if kind is not None:
        query = query.where(memories.c.kind == kind)
    if as_of is not None:
        query = query.where(memories.c.valid_from <= as_of)
    if not include_history:
        query = query.where(or_(CURRENT, memories.c.invalid_at > (as_of or func.now())))
    if after is not None:
        query = query.where(memories.c.id < after)
    return [
        StoredMemory(*row) for row in tx.connection.execute(query.order_by(memories.c.id.desc()).limit(limit))
    ]


def changed_since(tx: Tx, scope: ScopeKey, revision: int) -> Iterator[list[tuple[StoredMemory, Searchable]]]:
    """In pages, so that loading a large scope needs little more memory than holding it."""
    position = {"tenant_id": tx.tenant_id, **scope._asdict(), "revision": revision + 1, "id": ""}
    while rows := tx.connection.execute(_CHANGED, position).all():
        yield _indexed(rows)
        if len(rows) < _PAGE:
            return
        position |= {"revision": rows[-1].revision, "id": rows[-1].id}


def outnumber(tx: Tx, scope: ScopeKey, count: int) -> bool:
    """Whether the scope has more than `count` rows, without counting them all."""
    beyond = select(1).where(tx.owns(memories), _in_scope(scope)).offset(count).limit(1)
    return tx.connection.scalar(beyond) is not None


def candidates(
    tx: Tx, scope: ScopeKey, near: Searchable, count: int
) -> list[tuple[StoredMemory, Searchable]]:
    """Preferences and lessons, which are served whatever they score; then the closest by meaning and words."""
    words, padded = near.terms.split()[:_MATCHED_TERMS], " " + memories.c.terms + " "
    closeness = sum(
        (case((func.strpos(padded, f" {word} ") > 0, 0.5 / len(words)), else_=0.0) for word in words),
        case(
            (is_comparable(memories, near), 1 - memories.c.embedding.cosine_distance(near.embedding)),
            else_=literal(0.0),
        ),
    )
    is_standing = memories.c.invalid_at.is_(None) & (
        (memories.c.kind == MemoryKind.preference) | memories.c.topic_id.is_not(None)
    )
    closest = select(memories.c.id).where(tx.owns(memories), _in_scope(scope))
    closest = closest.order_by(is_standing.desc(), closeness.desc()).limit(count)
    return _indexed(tx.connection.execute(_INDEXED.where(memories.c.id.in_(closest))).all())


def _indexed(rows: Sequence[Row[*tuple[Any, ...]]]) -> list[tuple[StoredMemory, Searchable]]:
    return [(StoredMemory(*row[:-4]), Searchable(*row[-4:-1])) for row in rows]


def _in_scope(scope: ScopeKey) -> ColumnElement[bool]:
    return (memories.c.agent_id == scope.agent_id) & (memories.c.user_id == scope.user_id)


def _load(tx: Tx, *conditions: Any, deleted_too: bool = False) -> list[StoredMemory]:
    query = select(*_COLUMNS).where(tx.owns(memories), *conditions)
    if not deleted_too:
        query = query.where(~memories.c.is_deleted)
    return [StoredMemory(*row) for row in tx.connection.execute(query)]
