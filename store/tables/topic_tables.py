"""What runs showed, by kind of task."""

from sqlalchemy import (
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
)

from afterwit.learning.findings import Finding
from afterwit.store.tables.columns import (
    id_column,
    metadata,
    owner_columns,
    searchable_columns,
    time_column,
)
from afterwit.store.tables.run_tables import episodes
from afterwit.store.tables.skill_tables import skills
from afterwit.store.types import Document, Embedding

topics = Table(
    "topics",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    # Set if its lessons are about calling one tool.
    id_column("tool", nullable=True),
    id_column("skill_id", ForeignKey(skills.c.id, ondelete="SET NULL"), nullable=True),
    *searchable_columns(),
    Index("topics_by_revision", "tenant_id", "agent_id", "revision"),
)

examples = Table(
    "examples",
    metadata,
    id_column("topic_id", ForeignKey(topics.c.id, ondelete="CASCADE"), primary_key=True),
    id_column("episode_id", ForeignKey(episodes.c.id, ondelete="CASCADE"), primary_key=True),
    id_column("tenant_id"),
    id_column("user_id"),
    Column("gist", Text, nullable=False),
    Column("lessons", Text, nullable=False),
    Column("task_embedding", Embedding),
    Column("lessons_embedding", Embedding),
    Column("embedding_model", Text, nullable=False),
    Index("examples_by_embedder", "embedding_model"),
    Index("examples_by_episode", "episode_id"),
)

findings = Table(
    "findings",
    metadata,
    id_column("episode_id", ForeignKey(episodes.c.id, ondelete="CASCADE"), primary_key=True),
    id_column("text_key", primary_key=True),
    *owner_columns(),
    id_column("user_id"),
    id_column("topic_id", ForeignKey(topics.c.id, ondelete="CASCADE")),
    id_column("signature"),
    id_column("pattern"),
    id_column("task_key"),
    time_column("at", nullable=False),
    Column("finding", Document(Finding), nullable=False),
    Index("findings_by_signature", "tenant_id", "agent_id", "signature", "episode_id"),
    Index("findings_by_topic", "topic_id", "episode_id"),
    Index("findings_by_pattern", "pattern", "episode_id"),
)
