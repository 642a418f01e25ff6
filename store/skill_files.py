"""The contents of bundled files. A tenant holds each once, by checksum, however many versions list it."""

from collections.abc import Collection, Mapping

from sqlalchemy import Select, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from afterwit.store.database import Tx
from afterwit.store.tables import skill_files, skill_versions, skills


def put(tx: Tx, contents: Mapping[str, bytes]) -> None:
    if contents:
        # Until the version that lists them is committed, they must not be taken for unused.
        tx.connection.execute(select(func.pg_advisory_xact_lock_shared(_lock_key(tx))))
        rows = [
            {"tenant_id": tx.tenant_id, "checksum": checksum, "content": contents[checksum]}
            for checksum in sorted(contents)
        ]
        tx.connection.execute(insert(skill_files).on_conflict_do_nothing(), rows)


def contents(tx: Tx, checksums: Collection[str]) -> dict[str, bytes]:
    query = select(skill_files).where(tx.owns(skill_files), skill_files.c.checksum.in_(checksums))
    return {row.checksum: row.content for row in tx.connection.execute(query)}


def listed_by(tx: Tx, skill_id: str) -> set[str]:
    """The checksums in any of its versions."""
    return set(tx.connection.scalars(_listed(tx).where(skills.c.id == skill_id)))


def remove_unused(tx: Tx, checksums: Collection[str]) -> None:
    if checksums:
        tx.connection.execute(select(func.pg_advisory_xact_lock(_lock_key(tx))))
        unused = set(checksums).difference(tx.connection.scalars(_listed(tx)))
        tx.connection.execute(
            delete(skill_files).where(tx.owns(skill_files), skill_files.c.checksum.in_(unused))
        )


def _listed(tx: Tx) -> Select[str]:
    checksum = func.json_extract_path_text(func.json_array_elements(skill_versions.c.files), "checksum")
    return select(checksum).select_from(skills.join(skill_versions)).where(tx.owns(skills)).distinct()


def _lock_key(tx: Tx) -> object:
    return func.hashtextextended(f"skill_files {tx.tenant_id}", 0)
