"""A skill's history. A version is written with the skill, and only erasure changes it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import insert, select, update

from afterwit.store.database import Tx
from afterwit.store.records import BundledFile, StoredRule
from afterwit.store.tables import skill_versions


@dataclass(frozen=True)
class StoredVersion:
    version: int
    changeset_id: str
    document: str
    rules: tuple[StoredRule, ...]
    files: tuple[BundledFile, ...]
    source: str
    created_by: str
    created_at: datetime


_SELECT = select(*(skill_versions.c[name] for name in StoredVersion.__dataclass_fields__))


def newest(tx: Tx, skill_id: str, *, up_to: int, limit: int) -> list[StoredVersion]:
    number = skill_versions.c.version
    query = _SELECT.where(tx.owns(skill_versions), skill_versions.c.skill_id == skill_id, number <= up_to)
    return [StoredVersion(*row) for row in tx.connection.execute(query.order_by(number.desc()).limit(limit))]


def inherit(tx: Tx, skill_id: str, version: StoredVersion) -> None:
    """Starts a skill's history with a version of the skill that it was copied from."""
    row = vars(version) | {"skill_id": skill_id, "tenant_id": tx.tenant_id}
    tx.connection.execute(insert(skill_versions), row)


def rewrite(tx: Tx, skill_id: str, version: int, document: str, rules: tuple[StoredRule, ...]) -> None:
    where = (
        tx.owns(skill_versions),
        skill_versions.c.skill_id == skill_id,
        skill_versions.c.version == version,
    )
    tx.connection.execute(update(skill_versions).where(*where).values(document=document, rules=rules))
