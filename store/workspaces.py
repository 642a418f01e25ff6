"""Which memories came from which file of an agent's workspace."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import JSON, ColumnElement, delete, or_, select, type_coerce, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import CURRENT, memories, workspace_files

_PROVENANCE = type_coerce(memories.c.provenance, JSON)
_PATH = _PROVENANCE["path"].as_string()


@dataclass(frozen=True, slots=True)
class StoredFile:
    agent_id: str
    user_id: str
    path: str
    checksum: str
    role: str
    layer: str
    memory_ids: Sequence[str]

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey(self.agent_id, self.user_id)


def files(tx: Tx, scope: ScopeKey) -> list[StoredFile]:
    """By path."""
    return sorted(_load(tx, _in_scope(tx, scope)), key=lambda file: file.path)


def get(tx: Tx, scope: ScopeKey, path: str) -> StoredFile | None:
    return next(iter(_load(tx, _in_scope(tx, scope), workspace_files.c.path == path)), None)


def put(tx: Tx, file: StoredFile) -> None:
    values = asdict(file)
    statement = insert(workspace_files).values(tenant_id=tx.tenant_id, **values)
    tx.connection.execute(
        statement.on_conflict_do_update(constraint=workspace_files.primary_key, set_=values)
    )


def remove(tx: Tx, file: StoredFile) -> None:
    where = (_in_scope(tx, file.scope), workspace_files.c.path == file.path)
    tx.connection.execute(delete(workspace_files).where(*where))


def recallable_paths(tx: Tx, scope: ScopeKey) -> list[str]:
    """The files, removed ones included, that have a section which holds now or held at some time."""
    return list(tx.connection.scalars(select(_PATH).where(*_ever_held(tx, scope)).distinct()))


def retract(tx: Tx, scope: ScopeKey, paths: Collection[str], revision: int) -> None:
    """Closes every version of the files' sections at its start, so that no `as_of` finds it."""
    statement = update(memories).where(*_ever_held(tx, scope), _PATH.in_(paths))
    tx.connection.execute(statement.values(invalid_at=memories.c.valid_from, revision=revision))


def _ever_held(tx: Tx, scope: ScopeKey) -> tuple[ColumnElement[bool], ...]:
    return (
        tx.owns(memories, scope.agent_id),
        memories.c.user_id == scope.user_id,
        _PROVENANCE["origin"].as_string() == "workspace",
        or_(CURRENT, memories.c.invalid_at > memories.c.valid_from),
    )


def _in_scope(tx: Tx, scope: ScopeKey) -> ColumnElement[bool]:
    return tx.owns(workspace_files, scope.agent_id) & (workspace_files.c.user_id == scope.user_id)


def _load(tx: Tx, *conditions: ColumnElement[bool]) -> list[StoredFile]:
    query = select(*(workspace_files.c[name] for name in StoredFile.__dataclass_fields__)).where(*conditions)
    return [StoredFile(*row) for row in tx.connection.execute(query)]
