from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, exists, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.digests import digest
from afterwit.learning.skill_document import Passage
from afterwit.models.fields import SHARED_AGENT
from afterwit.store.database import Tx
from afterwit.store.records import BundledFile, Candidate, StoredRule
from afterwit.store.scopes import Searchable
from afterwit.store.tables import skill_versions, skills, topics

Status = Literal["active", "stale", "archived"]


@dataclass(frozen=True)
class StoredSkill:
    id: str
    agent_id: str
    name: str
    description: str
    document: str
    rules: tuple[StoredRule, ...]
    version: int
    created_at: datetime
    updated_at: datetime
    status: Status = "active"
    pinned: bool = False
    tags: Sequence[str] = ()
    dismissed: Sequence[str] = ()
    topic_id: str | None = None
    passages: tuple[Passage, ...] = ()
    """Its rules as the document writes them, so that recall parses no Markdown."""
    is_retired: bool = False
    files: tuple[BundledFile, ...] = ()
    candidate: Candidate | None = None

    @property
    def heading(self) -> str:
        """What says when to use it."""
        return f"{self.name.replace('-', ' ')}: {self.description}"

    @cached_property
    def digest(self) -> str:
        return digest(self.document)


class ListedSkill(NamedTuple):
    """What a list shows of a skill, which leaves out its long texts."""

    id: str
    agent_id: str
    name: str
    description: str
    rules: tuple[StoredRule, ...]
    version: int
    created_at: datetime
    updated_at: datetime
    status: Status
    pinned: bool
    tags: Sequence[str]


_FIELDS = tuple(StoredSkill.__dataclass_fields__)
_COLUMNS = tuple(skills.c[name] for name in _FIELDS)


def put_version(
    tx: Tx,
    skill: StoredSkill,
    searchable: Searchable,
    revision: int,
    *,
    changeset_id: str,
    source: str,
    actor: str,
) -> None:
    """Makes this the skill's current version."""
    row = {name: getattr(skill, name) for name in _FIELDS} | searchable.columns(revision)
    row |= {"tenant_id": tx.tenant_id, "tags": list(skill.tags), "dismissed": list(skill.dismissed)}
    upsert = insert(skills)
    replacement = {name: upsert.excluded[name] for name in row}
    tx.connection.execute(upsert.on_conflict_do_update(constraint=skills.primary_key, set_=replacement), row)
    tx.connection.execute(
        insert(skill_versions).values(
            skill_id=skill.id,
            version=skill.version,
            tenant_id=tx.tenant_id,
            changeset_id=changeset_id,
            document=skill.document,
            rules=skill.rules,
            files=skill.files,
            source=source,
            created_by=actor,
            created_at=skill.updated_at,
        )
    )


def change(tx: Tx, skill_id: str, revision: int, **values: object) -> None:
    """For what is not part of the document, and so makes no version."""
    where = (tx.owns(skills), skills.c.id == skill_id)
    tx.connection.execute(update(skills).where(*where).values(revision=revision, **values))


def get(tx: Tx, skill_id: str) -> StoredSkill | None:
    return next(iter(_load(tx, skills.c.id == skill_id)), None)


def with_ids(tx: Tx, skill_ids: Collection[str]) -> list[StoredSkill]:
    return _load(tx, skills.c.id.in_(skill_ids))


def of_topics(tx: Tx, topic_ids: Collection[str]) -> list[StoredSkill]:
    return _load(
        tx, skills.c.id.in_(select(topics.c.skill_id).where(tx.owns(topics), topics.c.id.in_(topic_ids)))
    )


def names_by_id(tx: Tx, skill_ids: Collection[str]) -> dict[str, str]:
    query = select(skills.c.id, skills.c.name).where(tx.owns(skills), skills.c.id.in_(skill_ids))
    return {row.id: row.name for row in tx.connection.execute(query.order_by(skills.c.name))}


def owned(tx: Tx, agent_id: str, name: str) -> StoredSkill | None:
    return next(iter(_load(tx, skills.c.agent_id == agent_id, skills.c.name == name)), None)


def named(tx: Tx, agent_id: str, names: Collection[str]) -> list[StoredSkill]:
    return _load(tx, visible_to(agent_id), skills.c.name.in_(names))


def names(tx: Tx, agent_id: str) -> set[str]:
    return set(tx.connection.scalars(select(skills.c.name).where(tx.owns(skills), visible_to(agent_id))))


def page(tx: Tx, agent_id: str, *, status: Status | None, limit: int, after: str | None) -> list[ListedSkill]:
    query = select(*(skills.c[name] for name in ListedSkill._fields)).where(
        tx.owns(skills), visible_to(agent_id)
    )
    if status is not None:
        query = query.where(skills.c.status == status)
    if after is not None:
        last = skills.alias()
        query = query.where(
            skills.c.name
            > select(last.c.name)
            .where(last.c.tenant_id == tx.tenant_id, last.c.id == after)
            .scalar_subquery()
        )
    return [
        ListedSkill(*row) for row in tx.connection.execute(query.order_by(skills.c.name).limit(limit)).all()
    ]


def version_at(tx: Tx, skill_id: str, moment: datetime) -> tuple[int, str, tuple[StoredRule, ...]]:
    versions = skill_versions.c
    query = select(versions.version, versions.document, versions.rules).where(
        tx.owns(skill_versions), versions.skill_id == skill_id, versions.created_at <= moment
    )
    version, document, rules = tx.connection.execute(query.order_by(versions.version.desc()).limit(1)).one()
    return version, document, rules


def changed_since(tx: Tx, agent_id: str, revision: int) -> Iterator[tuple[StoredSkill, Searchable]]:
    query = select(*_COLUMNS, skills.c.terms, skills.c.embedding, skills.c.embedding_model).where(
        tx.owns(skills, agent_id), skills.c.revision > revision
    )
    for row in tx.connection.execute(query.order_by(skills.c.id)):
        yield StoredSkill(*row[:-3]), Searchable(*row[-3:])


def visible_to(agent_id: str | ColumnElement[str]) -> ColumnElement[bool]:
    """An agent's own skills, and the tenant's shared ones that it has not overridden."""
    own = skills.alias()
    overridden = (
        exists()
        .where(own.c.tenant_id == skills.c.tenant_id, own.c.agent_id == agent_id, own.c.name == skills.c.name)
        .correlate_except(own)
    )
    return or_(skills.c.agent_id == agent_id, (skills.c.agent_id == SHARED_AGENT) & ~overridden)


def _load(tx: Tx, *conditions: Any) -> list[StoredSkill]:
    return [
        StoredSkill(*row)
        for row in tx.connection.execute(select(*_COLUMNS).where(tx.owns(skills), *conditions))
    ]
