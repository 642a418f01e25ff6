"""Memories, and the files that some of them come from."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Index,
    Table,
    Text,
    text,
)

from afterwit.store.records import Provenance
from afterwit.store.tables.columns import (
    AWAITS_MODEL,
    CURRENT,
    SET_ASIDE_BY_MODEL,
    consulted_columns,
    id_column,
    list_column,
    metadata,
    now_column,
    owner_columns,
    searchable_columns,
    time_column,
)
from afterwit.store.types import Document

memories = Table(
    "memories",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("user_id"),
    Column("kind", Text, nullable=False),
    Column("content", Text, nullable=False),
    id_column("content_key"),
    Column("confidence", Double, nullable=False),
    time_column("valid_from", nullable=False),
    time_column("invalid_at"),
    id_column("superseded_by", nullable=True),
    list_column("sources"),
    # Set for a lesson learned from one user's runs.
    id_column("topic_id", nullable=True),
    id_column("pattern", nullable=True),
    Column("provenance", Document(Provenance)),
    # When a reviewer deleted, refused or rewrote it. Earlier runs do not teach it again.
    time_column("dismissed_at"),
    # The row of a deleted memory stays, without its text, so that indexes learn of it as of any change.
    Column("is_deleted", Boolean, nullable=False, server_default="false"),
    *consulted_columns(),
    *searchable_columns(),
    now_column("created_at"),
    Index(
        "memories_once",
        *("tenant_id", "agent_id", "user_id", "content_key"),
        unique=True,
        postgresql_where=CURRENT,
    ),
    Index("memories_by_revision", "tenant_id", "agent_id", "user_id", "revision", "id"),
    Index("memories_by_embedder", "embedding_model"),
    Index(
        "memories_awaiting_model", "tenant_id", "agent_id", "attempts", "id", postgresql_where=AWAITS_MODEL
    ),
    Index("memories_set_aside", "tenant_id", "agent_id", postgresql_where=SET_ASIDE_BY_MODEL),
    Index(
        "memories_dismissed",
        "tenant_id",
        "agent_id",
        "user_id",
        postgresql_where=text("dismissed_at IS NOT NULL"),
    ),
    Index("memories_by_agent", "tenant_id", "agent_id", "id"),
    Index("memories_by_pattern", "pattern", "user_id", postgresql_where=text("pattern IS NOT NULL")),
)

# Apart from `memories`, so that no query can serve one by mistake.
held_memories = Table(
    "held_memories",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("user_id"),
    Column("kind", Text, nullable=False),
    Column("content", Text, nullable=False),
    id_column("content_key"),
    time_column("valid_from", nullable=False),
    list_column("sources"),
    id_column("topic_id", nullable=True),
    id_column("pattern", nullable=True),
    id_column("replaces", nullable=True),
    list_column("held_for"),
    now_column("created_at"),
    Index("held_memories_once", "tenant_id", "agent_id", "user_id", "content_key", unique=True),
    Index("held_memories_by_agent", "tenant_id", "agent_id", "id"),
    Index("held_memories_by_pattern", "pattern", "user_id", postgresql_where=text("pattern IS NOT NULL")),
)

workspace_files = Table(
    "workspace_files",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column("user_id", primary_key=True),
    id_column("path", primary_key=True),
    id_column("checksum"),
    id_column("role"),
    id_column("layer"),
    list_column("memory_ids"),
)
