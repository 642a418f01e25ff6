"""The schema. After a change here, the migration must change too: a test compares the two."""

from afterwit.store.tables.columns import (
    AWAITS_MODEL,
    CURRENT,
    EVERYONE,
    HARMED,
    MARKED,
    PENDING,
    SET_ASIDE_BY_MODEL,
    metadata,
)
from afterwit.store.tables.memory_tables import held_memories, memories, workspace_files
from afterwit.store.tables.pack_tables import pack_files, packs, teacher_artifacts
from afterwit.store.tables.run_tables import episodes, evidence, exposures, recalls
from afterwit.store.tables.skill_tables import changesets, experiments, skill_files, skill_versions, skills
from afterwit.store.tables.tenant_tables import (
    agents,
    api_keys,
    audit,
    backfill_schedules,
    deliveries,
    errands,
    scopes,
    sessions,
    usage,
)
from afterwit.store.tables.topic_tables import examples, findings, topics
from afterwit.store.tables.trace_tables import spans, traces

__all__ = [
    "AWAITS_MODEL",
    "CURRENT",
    "EVERYONE",
    "HARMED",
    "MARKED",
    "PENDING",
    "SET_ASIDE_BY_MODEL",
    "agents",
    "api_keys",
    "audit",
    "backfill_schedules",
    "changesets",
    "deliveries",
    "episodes",
    "errands",
    "evidence",
    "examples",
    "experiments",
    "exposures",
    "findings",
    "held_memories",
    "memories",
    "metadata",
    "pack_files",
    "packs",
    "recalls",
    "scopes",
    "sessions",
    "skill_files",
    "skill_versions",
    "skills",
    "spans",
    "teacher_artifacts",
    "topics",
    "traces",
    "usage",
    "workspace_files",
]
