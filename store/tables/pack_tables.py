"""Packs, and the guidance that goes into them."""

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    Table,
    Text,
)

from afterwit.store.tables.columns import (
    id_column,
    list_column,
    metadata,
    now_column,
    time_column,
)

packs = Table(
    "packs",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column(primary_key=True),
    id_column("cycle_key", nullable=True),
    Column("manifest", Text, nullable=False),
    list_column("checksums"),
    Column("was_promoted", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    now_column("created_at"),
    Index("packs_once_a_cycle", "tenant_id", "agent_id", "cycle_key", unique=True),
)

pack_files = Table(
    "pack_files",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column("checksum", primary_key=True),
    Column("content", Text, nullable=False),
)

teacher_artifacts = Table(
    "teacher_artifacts",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column(primary_key=True),
    Column("kind", Text, nullable=False),
    Column("content", Text),
    Column("task", Text),
    id_column("block_id", nullable=True),
    id_column("memory_id", nullable=True),
    time_column("observed_at", nullable=False),
)
