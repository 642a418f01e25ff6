"""What agents recalled and recorded, and the credit that follows."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Table,
    Text,
    false,
    text,
)

from afterwit.learning.run import Run
from afterwit.models import Feedback
from afterwit.store.records import Served
from afterwit.store.tables.columns import (
    AWAITS_MODEL,
    HARMED,
    MARKED,
    PENDING,
    SET_ASIDE_BY_MODEL,
    UNEXPIRED,
    consulted_columns,
    id_column,
    kept_since_column,
    list_column,
    metadata,
    now_column,
    owner_columns,
    time_column,
)
from afterwit.store.types import Document, Embedding

episodes = Table(
    "episodes",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("user_id"),
    id_column("idempotency_key", nullable=True),
    id_column("session_id", nullable=True),
    id_column("recall_id", nullable=True),
    Column("run", Document(Run), nullable=False),
    Column("feedback", Document(Feedback)),
    time_column("occurred_at", nullable=False),
    now_column("created_at"),
    # When it last began to wait for learning: feedback or a backfill sends a run round again.
    now_column("queued_at"),
    id_column("lane"),
    id_column("stage"),
    *consulted_columns(),
    Column("reward", Double),
    Column("label_source", Text),
    time_column("learned_at"),
    kept_since_column(),
    Index("episodes_by_age", "kept_since", postgresql_where=UNEXPIRED),
    Index("episodes_once", "tenant_id", "agent_id", "user_id", "idempotency_key", unique=True),
    Index("episodes_by_stage", "tenant_id", "agent_id", "stage", "lane", "id"),
    Index(
        "episodes_awaiting_model",
        "tenant_id",
        "agent_id",
        text("lane DESC"),
        "attempts",
        "id",
        postgresql_where=AWAITS_MODEL,
    ),
    Index("episodes_set_aside", "tenant_id", "agent_id", postgresql_where=SET_ASIDE_BY_MODEL),
    Index("episodes_by_time", "tenant_id", "agent_id", "occurred_at", "id", postgresql_include=["reward"]),
    Index("episodes_with_feedback", "tenant_id", "agent_id", postgresql_where=text("feedback IS NOT NULL")),
    Index("episodes_pending", "tenant_id", "agent_id", postgresql_where=PENDING),
    Index(
        "episodes_by_session",
        *("tenant_id", "agent_id", "session_id", "id"),
        postgresql_where=text("session_id IS NOT NULL"),
    ),
)

recalls = Table(
    "recalls",
    metadata,
    id_column(primary_key=True),
    *owner_columns(),
    id_column("user_id"),
    Column("query", Text, nullable=False),
    # What the router learns from where the query's text is not kept.
    Column("embedding", Embedding),
    Column("embedding_model", Text),
    Column("served", Document(Served), nullable=False),
    # Of the skills served or listed, by id.
    Column("versions", Document(dict[str, int]), nullable=False, default=dict),
    Column("is_held_out", Boolean, nullable=False, server_default=false()),
    # The one run that this recall can earn credit from.
    id_column("episode_id", nullable=True),
    list_column("loaded"),
    Column("reward", Double),
    Column("label_source", Text),
    time_column("labelled_at"),
    now_column("created_at"),
    kept_since_column(),
    Index("recalls_by_age", "kept_since", postgresql_where=UNEXPIRED),
    Index("recalls_by_user", "tenant_id", "user_id", postgresql_where=text("user_id <> ''")),
    Index("recalls_by_episode", "episode_id", postgresql_where=text("episode_id IS NOT NULL")),
    Index(
        "recalls_labelled",
        "tenant_id",
        "agent_id",
        "labelled_at",
        "id",
        postgresql_where=text("labelled_at IS NOT NULL"),
    ),
)

evidence = Table(
    "evidence",
    metadata,
    id_column("episode_id", primary_key=True),
    id_column("block_id", primary_key=True),
    *owner_columns(),
    list_column("rule_ids"),
    # A digest of `rule_ids`, which may be too long for an index.
    id_column("rules_key"),
    list_column("helped"),
    list_column("harmed"),
    Column("reward", Double),
    Column("label_source", Text),
    # Totals are read from this alone. It stays small, since Postgres stores equal entries once.
    Index("evidence_by_block", "tenant_id", "block_id", "rules_key", "agent_id", "reward"),
    Index("evidence_with_marks", "tenant_id", "block_id", postgresql_where=MARKED),
    Index("evidence_of_harm", "tenant_id", "agent_id", postgresql_where=HARMED),
)

exposures = Table(
    "exposures",
    metadata,
    id_column("recall_id", ForeignKey(recalls.c.id, ondelete="CASCADE"), primary_key=True),
    # A canary's id, or `holdout@` and the rate.
    id_column("trial", primary_key=True),
    *owner_columns(),
    id_column("arm"),
    # A digest of whom the arm was drawn for: the user, or else the conversation, or else the recall.
    id_column("unit"),
    # A copy of its recall's, so that a trial is read from one index, with no join.
    Column("reward", Double),
    Index(
        "exposures_by_trial",
        "tenant_id",
        "trial",
        "agent_id",
        "arm",
        "unit",
        postgresql_include=["reward", "recall_id"],
    ),
)
