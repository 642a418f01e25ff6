"""A new table fails here until someone has decided what erasure, export and retention do with it."""

from afterwit.store import users
from afterwit.store.tables import metadata

# Each is rewritten or dropped by an erasure that bears on it; `tests/api/test_erasure.py` shows how.
DERIVED = {
    *("api_keys", "changesets", "evidence", "experiments", "exposures", "pack_files", "packs"),
    *("skill_versions", "skills", "topics", "traces"),
}
NOTHING_OF_A_USER = {
    *("agents", "audit", "backfill_schedules", "deliveries", "errands"),
    *("sessions", "skill_files", "teacher_artifacts", "usage"),
}
NAMING_A_USER = {table for table in metadata.tables.values() if "user_id" in table.c}


def test_every_table_names_its_user_or_is_known_to_need_none():
    assert set(metadata.tables) - {table.name for table in NAMING_A_USER} == DERIVED | NOTHING_OF_A_USER


def test_every_table_that_names_a_user_is_erased_itself_or_with_its_parent():
    erased = {*users.ERASED, metadata.tables["traces"]}

    def is_erased(table):
        parents = (key.column.table for key in table.foreign_keys if key.ondelete == "CASCADE")
        return table in erased or not erased.isdisjoint(parents)

    assert [table.name for table in NAMING_A_USER if not is_erased(table)] == []
