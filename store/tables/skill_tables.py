"""Skills, their versions and the changes to them."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)

from afterwit.learning.skill_document import Passage
from afterwit.store.records import BundledFile, Candidate, Op, StoredRule
from afterwit.store.tables.columns import (
    id_column,
    list_column,
    metadata,
    now_column,
    owner_columns,
    searchable_columns,
    time_column,
)
from afterwit.store.types import Document

skills = Table(
    "skills",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("name"),
    Column("description", Text, nullable=False),
    Column("document", Text, nullable=False),
    Column("rules", Document(tuple[StoredRule, ...]), nullable=False),
    Column("passages", Document(tuple[Passage, ...]), nullable=False),
    # Learned rules that a person took out, and that learning must not put back.
    list_column("dismissed"),
    list_column("tags"),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("pinned", Boolean, nullable=False, server_default=false()),
    # A reviewer archived it, so nothing but a reviewer brings it back.
    Column("is_retired", Boolean, nullable=False, server_default=false()),
    Column("files", Document(tuple[BundledFile, ...]), nullable=False),
    Column("candidate", Document(Candidate)),
    # Set while learning alone has written it: its topic then decides when it is served.
    id_column("topic_id", nullable=True),
    *searchable_columns(),
    now_column("created_at"),
    now_column("updated_at"),
    Index("skills_by_name", "tenant_id", "agent_id", "name", unique=True),
    Index("skills_by_embedder", "embedding_model"),
    Index("skills_by_revision", "tenant_id", "agent_id", "revision"),
)

skill_versions = Table(
    "skill_versions",
    metadata,
    id_column("skill_id", ForeignKey(skills.c.id, ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True),
    id_column("tenant_id"),
    id_column("changeset_id"),
    Column("document", Text, nullable=False),
    Column("rules", Document(tuple[StoredRule, ...]), nullable=False),
    Column("files", Document(tuple[BundledFile, ...]), nullable=False),
    Column("source", Text, nullable=False),
    Column("created_by", Text, nullable=False),
    now_column("created_at"),
)

skill_files = Table(
    "skill_files",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("checksum", primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

changesets = Table(
    "changesets",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("skill_name"),
    id_column("skill_id", nullable=True),
    id_column("topic_id", nullable=True),
    id_column("status"),
    id_column("source"),
    id_column("risk"),
    Column("ops", Document(tuple[Op, ...]), nullable=False),
    Column("rationale", Text, nullable=False),
    list_column("safety_findings"),
    list_column("episode_ids"),
    Column("eval_score", Double),
    Column("baseline_score", Double),
    id_column("rejected_before", nullable=True),
    Column("reviewer", Text),
    Column("review_comment", Text),
    # The version that it made.
    Column("version", Integer),
    now_column("created_at"),
    Index("changesets_by_status", "tenant_id", "status", "id"),
    Index("changesets_by_agent", "tenant_id", "agent_id", "status", "id"),
    Index("changesets_by_skill", "tenant_id", "agent_id", "skill_name", "status"),
    Index("changesets_by_topic", "topic_id", postgresql_where=text("status = 'pending'")),
)

# Canaries, under the name that the wire gives them.
experiments = Table(
    "experiments",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("skill_id", ForeignKey(skills.c.id, ondelete="CASCADE")),
    id_column("changeset_id", ForeignKey(changesets.c.id, ondelete="CASCADE")),
    id_column("status"),
    Column("reason", Text),
    now_column("created_at"),
    time_column("ended_at"),
    Index("experiments_by_agent", "tenant_id", "agent_id", "id"),
    Index("experiments_by_skill", "skill_id"),
    Index("experiments_by_changeset", "changeset_id"),
)
