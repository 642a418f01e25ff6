"""Packs and their files. A file is stored once, however many packs have it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.digests import digest
from afterwit.learning.packs.files import MANIFEST, BuiltPack, read
from afterwit.models import Manifest, WorkspaceSnapshot
from afterwit.store.database import Tx
from afterwit.store.tables import EVERYONE, pack_files, packs, workspace_files

_KEPT = {True: 15, False: 5}
"""How many packs are kept, by whether they were promoted."""


@dataclass(frozen=True)
class StoredPack:
    manifest: Manifest
    was_promoted: bool
    reason: str
    created_at: datetime | None


def put(tx: Tx, pack: BuiltPack, is_promoted: bool, reason: str, *, cycle_key: str | None) -> StoredPack:
    owner = {"tenant_id": tx.tenant_id, "agent_id": pack.manifest.agent_id}
    checksums = pack.manifest.checksums
    present = set(
        tx.connection.scalars(select(pack_files.c.checksum).where(tx.owns(pack_files, owner["agent_id"])))
    )
    if new := {checksum: pack.files[name] for name, checksum in checksums.items() if checksum not in present}:
        tx.connection.execute(
            insert(pack_files), [owner | {"checksum": key, "content": new[key]} for key in new]
        )
    stored = StoredPack(pack.manifest, is_promoted, reason, datetime.now(UTC))
    latest = {
        "was_promoted": is_promoted,
        "reason": reason,
        "created_at": stored.created_at,
        "cycle_key": cycle_key,
    }
    statement = insert(packs).values(
        id=pack.manifest.pack_id,
        manifest=pack.files[MANIFEST],
        checksums=list(checksums.values()),
        **owner,
        **latest,
    )
    tx.connection.execute(statement.on_conflict_do_update(constraint=packs.primary_key, set_=latest))
    return stored


def load(tx: Tx, agent_id: str, pack_id: str) -> BuiltPack | None:
    has_file = (pack_files.c.checksum == func.any(packs.c.checksums)) & tx.owns(pack_files, agent_id)
    query = select(packs.c.manifest, pack_files.c.checksum, pack_files.c.content).join_from(
        packs, pack_files, has_file
    )
    rows = tx.connection.execute(query.where(tx.owns(packs, agent_id), packs.c.id == pack_id)).all()
    if not rows:
        return None
    contents = {row.checksum: row.content for row in rows}
    checksums = Manifest.model_validate_json(rows[0].manifest).checksums
    return read(
        {MANIFEST: rows[0].manifest} | {name: contents[checksum] for name, checksum in checksums.items()}
    )


def newest(tx: Tx, agent_id: str, *, cycle_key: str | None = None) -> list[StoredPack]:
    query = select(packs).where(tx.owns(packs, agent_id)).order_by(packs.c.created_at.desc())
    return [
        StoredPack(Manifest.model_validate_json(row.manifest), row.was_promoted, row.reason, row.created_at)
        for row in tx.connection.execute(
            query if cycle_key is None else query.where(packs.c.cycle_key == cycle_key)
        )
    ]


def of_cycle(tx: Tx, agent_id: str, cycle_key: str) -> StoredPack | None:
    return next(iter(newest(tx, agent_id, cycle_key=cycle_key)), None)


def manifest(tx: Tx, agent_id: str, pack_id: str | None) -> Manifest | None:
    text = tx.connection.scalar(
        select(packs.c.manifest).where(tx.owns(packs, agent_id), packs.c.id == pack_id)
    )
    return Manifest.model_validate_json(text) if text else None


def overrule(tx: Tx, agent_id: str, pack_id: str, *, is_promoted: bool, remark: str) -> None:
    """Changes the decision on a pack, and keeps the reason for the earlier one."""
    where = (tx.owns(packs, agent_id), packs.c.id == pack_id, packs.c.was_promoted != is_promoted)
    values = {"was_promoted": is_promoted, "reason": packs.c.reason + f" {remark}"}
    tx.connection.execute(update(packs).where(*where).values(values))


def drop_old(tx: Tx, agent_id: str, *, but: str | None) -> None:
    """Rejected packs are counted apart, so that a run of them leaves something to roll back to."""
    own = tx.owns(packs, agent_id)
    for was_promoted, count in _KEPT.items():
        alike = select(packs.c.id).where(own, packs.c.was_promoted == was_promoted)
        old = alike.order_by(packs.c.created_at.desc()).offset(count)
        tx.connection.execute(delete(packs).where(own, packs.c.id.in_(old), packs.c.id != (but or "")))
    in_use = select(func.unnest(packs.c.checksums)).where(own)
    tx.connection.execute(
        delete(pack_files).where(tx.owns(pack_files, agent_id), pack_files.c.checksum.not_in(in_use))
    )


def workspace_snapshot(tx: Tx, agent_id: str) -> WorkspaceSnapshot | None:
    files = workspace_files.c
    query = select(files.path, files.checksum).where(
        tx.owns(workspace_files, agent_id), files.user_id == EVERYONE
    )
    rows = tx.connection.execute(query.order_by(files.path)).all()
    return (
        WorkspaceSnapshot(digest=digest(*(part for row in rows for part in row)), files=len(rows))
        if rows
        else None
    )
