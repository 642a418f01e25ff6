"""The initial schema."""

import sqlalchemy as sa
from alembic import op
from pgvector.sqlalchemy import VECTOR

revision = "0001"
down_revision = None

ID = sa.Text(collation="C")
# As subqueries, the setting is read once for a statement rather than for each row.
OWN_TENANT = (
    "(SELECT current_setting('afterwit.tenant', true) = '*')"
    " OR tenant_id = (SELECT current_setting('afterwit.tenant', true))"
)


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "agents",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("last_cycle_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failure_reason", sa.Text(), nullable=True),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column("packs_asked", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("packs_answered", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_trained_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_curated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("vetoed_ops", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", name=op.f("agents_pk")),
    )
    op.create_table(
        "api_keys",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("permissions", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("secret_hash", ID, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("last_used_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("bound_agent_id", ID, nullable=True),
        sa.Column("bound_user_id", ID, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pk")),
    )
    op.create_index("api_keys_by_secret", "api_keys", ["secret_hash"], unique=True)
    op.create_table(
        "audit",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", ID, nullable=False),
        sa.Column("resource", ID, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_pk")),
    )
    op.create_index("audit_by_age", "audit", ["at"])
    op.create_index("audit_by_tenant", "audit", ["tenant_id", "id"])
    op.create_table(
        "backfill_schedules",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("backfill_schedules_pk")),
    )
    op.create_table(
        "changesets",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("skill_name", ID, nullable=False),
        sa.Column("skill_id", ID, nullable=True),
        sa.Column("topic_id", ID, nullable=True),
        sa.Column("status", ID, nullable=False),
        sa.Column("source", ID, nullable=False),
        sa.Column("risk", ID, nullable=False),
        sa.Column("ops", sa.JSON(), nullable=False),
        sa.Column("rationale", sa.Text(), nullable=False),
        sa.Column("safety_findings", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("episode_ids", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("eval_score", sa.Double(), nullable=True),
        sa.Column("baseline_score", sa.Double(), nullable=True),
        sa.Column("rejected_before", ID, nullable=True),
        sa.Column("reviewer", sa.Text(), nullable=True),
        sa.Column("review_comment", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("changesets_pk")),
    )
    op.create_index("changesets_by_agent", "changesets", ["tenant_id", "agent_id", "status", "id"])
    op.create_index("changesets_by_skill", "changesets", ["tenant_id", "agent_id", "skill_name", "status"])
    op.create_index("changesets_by_status", "changesets", ["tenant_id", "status", "id"])
    op.create_index(
        "changesets_by_topic", "changesets", ["topic_id"], postgresql_where=sa.text("status = 'pending'")
    )
    op.create_table(
        "deliveries",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("status", ID, nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("deliveries_pk")),
    )
    op.create_index("deliveries_by_age", "deliveries", ["created_at"])
    op.create_index("deliveries_by_time", "deliveries", ["tenant_id", "created_at"])
    op.create_table(
        "episodes",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("idempotency_key", ID, nullable=True),
        sa.Column("session_id", ID, nullable=True),
        sa.Column("recall_id", ID, nullable=True),
        sa.Column("run", sa.JSON(), nullable=False),
        sa.Column("feedback", sa.JSON(), nullable=True),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("lane", ID, nullable=False),
        sa.Column("stage", ID, nullable=False),
        sa.Column("consultation", ID, nullable=True),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("reward", sa.Double(), nullable=True),
        sa.Column("label_source", sa.Text(), nullable=True),
        sa.Column("learned_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("kept_since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("episodes_pk")),
    )
    op.create_index(
        "episodes_awaiting_model",
        "episodes",
        ["tenant_id", "agent_id", sa.literal_column("lane DESC"), "attempts", "id"],
        postgresql_where=sa.text("consultation IN ('waiting', 'compared')"),
    )
    op.create_index(
        "episodes_by_age", "episodes", ["kept_since"], postgresql_where=sa.text("kept_since IS NOT NULL")
    )
    op.create_index(
        "episodes_by_session",
        "episodes",
        ["tenant_id", "agent_id", "session_id", "id"],
        postgresql_where=sa.text("session_id IS NOT NULL"),
    )
    op.create_index("episodes_by_stage", "episodes", ["tenant_id", "agent_id", "stage", "lane", "id"])
    op.create_index(
        "episodes_by_time",
        "episodes",
        ["tenant_id", "agent_id", "occurred_at", "id"],
        postgresql_include=["reward"],
    )
    op.create_index(
        "episodes_once", "episodes", ["tenant_id", "agent_id", "user_id", "idempotency_key"], unique=True
    )
    op.create_index(
        "episodes_pending",
        "episodes",
        ["tenant_id", "agent_id"],
        postgresql_where=sa.text("stage IN ('recorded', 'harvested', 'reflected')"),
    )
    op.create_index(
        "episodes_set_aside",
        "episodes",
        ["tenant_id", "agent_id"],
        postgresql_where=sa.text("consultation = 'set_aside'"),
    )
    op.create_index(
        "episodes_with_feedback",
        "episodes",
        ["tenant_id", "agent_id"],
        postgresql_where=sa.text("feedback IS NOT NULL"),
    )
    op.create_table(
        "errands",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("kind", ID, nullable=False),
        sa.Column("subject", ID, nullable=False),
        sa.Column("asked", sa.BigInteger(), server_default="1", nullable=False),
        sa.Column("starts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "kind", "subject", name=op.f("errands_pk")),
    )
    op.create_index("errands_by_time", "errands", ["due_at"])
    op.create_table(
        "evidence",
        sa.Column("episode_id", ID, nullable=False),
        sa.Column("block_id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("rule_ids", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("rules_key", ID, nullable=False),
        sa.Column("helped", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("harmed", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("reward", sa.Double(), nullable=True),
        sa.Column("label_source", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("episode_id", "block_id", name=op.f("evidence_pk")),
    )
    op.create_index(
        "evidence_by_block", "evidence", ["tenant_id", "block_id", "rules_key", "agent_id", "reward"]
    )
    op.create_index(
        "evidence_with_marks",
        "evidence",
        ["tenant_id", "block_id"],
        postgresql_where=sa.text("(helped <> '{}' OR harmed <> '{}')"),
    )
    op.create_index(
        "evidence_of_harm", "evidence", ["tenant_id", "agent_id"], postgresql_where=sa.text("harmed <> '{}'")
    )
    op.create_table(
        "held_memories",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("content_key", ID, nullable=False),
        sa.Column("valid_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sources", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("topic_id", ID, nullable=True),
        sa.Column("pattern", ID, nullable=True),
        sa.Column("replaces", ID, nullable=True),
        sa.Column("held_for", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("held_memories_pk")),
    )
    op.create_index("held_memories_by_agent", "held_memories", ["tenant_id", "agent_id", "id"])
    op.create_index(
        "held_memories_by_pattern",
        "held_memories",
        ["pattern", "user_id"],
        postgresql_where=sa.text("pattern IS NOT NULL"),
    )
    op.create_index(
        "held_memories_once",
        "held_memories",
        ["tenant_id", "agent_id", "user_id", "content_key"],
        unique=True,
    )
    op.create_table(
        "memories",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("content_key", ID, nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("valid_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("invalid_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("superseded_by", ID, nullable=True),
        sa.Column("sources", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("topic_id", ID, nullable=True),
        sa.Column("pattern", ID, nullable=True),
        sa.Column("provenance", sa.JSON(), nullable=True),
        sa.Column("dismissed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("is_deleted", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("consultation", ID, nullable=True),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("embedding", VECTOR(), nullable=True),
        sa.Column("embedding_model", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("memories_pk")),
    )
    op.create_index(
        "memories_awaiting_model",
        "memories",
        ["tenant_id", "agent_id", "attempts", "id"],
        postgresql_where=sa.text("consultation IN ('waiting', 'compared')"),
    )
    op.create_index("memories_by_agent", "memories", ["tenant_id", "agent_id", "id"])
    op.create_index("memories_by_embedder", "memories", ["embedding_model"])
    op.create_index(
        "memories_by_pattern",
        "memories",
        ["pattern", "user_id"],
        postgresql_where=sa.text("pattern IS NOT NULL"),
    )
    op.create_index(
        "memories_by_revision", "memories", ["tenant_id", "agent_id", "user_id", "revision", "id"]
    )
    op.create_index(
        "memories_dismissed",
        "memories",
        ["tenant_id", "agent_id", "user_id"],
        postgresql_where=sa.text("dismissed_at IS NOT NULL"),
    )
    op.create_index(
        "memories_once",
        "memories",
        ["tenant_id", "agent_id", "user_id", "content_key"],
        unique=True,
        postgresql_where=sa.text("invalid_at IS NULL"),
    )
    op.create_index(
        "memories_set_aside",
        "memories",
        ["tenant_id", "agent_id"],
        postgresql_where=sa.text("consultation = 'set_aside'"),
    )
    op.create_table(
        "pack_files",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("checksum", ID, nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "checksum", name=op.f("pack_files_pk")),
    )
    op.create_table(
        "packs",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("cycle_key", ID, nullable=True),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("checksums", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("was_promoted", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "id", name=op.f("packs_pk")),
    )
    op.create_index("packs_once_a_cycle", "packs", ["tenant_id", "agent_id", "cycle_key"], unique=True)
    op.create_table(
        "recalls",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("query", sa.Text(), nullable=False),
        sa.Column("embedding", VECTOR(), nullable=True),
        sa.Column("embedding_model", sa.Text(), nullable=True),
        sa.Column("served", sa.JSON(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("is_held_out", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("episode_id", ID, nullable=True),
        sa.Column("loaded", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("reward", sa.Double(), nullable=True),
        sa.Column("label_source", sa.Text(), nullable=True),
        sa.Column("labelled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("kept_since", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("recalls_pk")),
    )
    op.create_index(
        "recalls_by_age", "recalls", ["kept_since"], postgresql_where=sa.text("kept_since IS NOT NULL")
    )
    op.create_index(
        "recalls_by_episode", "recalls", ["episode_id"], postgresql_where=sa.text("episode_id IS NOT NULL")
    )
    op.create_index(
        "recalls_by_user", "recalls", ["tenant_id", "user_id"], postgresql_where=sa.text("user_id <> ''")
    )
    op.create_index(
        "recalls_labelled",
        "recalls",
        ["tenant_id", "agent_id", "labelled_at", "id"],
        postgresql_where=sa.text("labelled_at IS NOT NULL"),
    )
    op.create_table(
        "scopes",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("purged_at_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("profile", sa.JSON(), nullable=True),
        sa.Column("pack_id", ID, nullable=True),
        sa.Column("holdout_rate", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "user_id", name=op.f("scopes_pk")),
    )
    op.create_table(
        "sessions",
        sa.Column("token_hash", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("token_hash", name=op.f("sessions_pk")),
    )
    op.create_index("sessions_by_expiry", "sessions", ["tenant_id", "expires_at"])
    op.create_table(
        "skill_files",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("checksum", ID, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "checksum", name=op.f("skill_files_pk")),
    )
    op.create_table(
        "skills",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("name", ID, nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("passages", sa.JSON(), nullable=False),
        sa.Column("dismissed", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("tags", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("pinned", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_retired", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("candidate", sa.JSON(), nullable=True),
        sa.Column("topic_id", ID, nullable=True),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("embedding", VECTOR(), nullable=True),
        sa.Column("embedding_model", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("skills_pk")),
    )
    op.create_index("skills_by_embedder", "skills", ["embedding_model"])
    op.create_index("skills_by_name", "skills", ["tenant_id", "agent_id", "name"], unique=True)
    op.create_index("skills_by_revision", "skills", ["tenant_id", "agent_id", "revision"])
    op.create_table(
        "teacher_artifacts",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=True),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("block_id", ID, nullable=True),
        sa.Column("memory_id", ID, nullable=True),
        sa.Column("observed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "id", name=op.f("teacher_artifacts_pk")),
    )
    op.create_table(
        "traces",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("state", ID, nullable=False),
        sa.Column("lane", ID, nullable=False),
        sa.Column("episode_ids", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.Column(
            "last_span_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("traces_pk")),
    )
    op.create_index("traces_by_age", "traces", ["state", "last_span_at"])
    op.create_table(
        "usage",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("purpose", ID, nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "day", "purpose", name=op.f("usage_pk")),
    )
    op.create_table(
        "workspace_files",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("path", ID, nullable=False),
        sa.Column("checksum", ID, nullable=False),
        sa.Column("role", ID, nullable=False),
        sa.Column("layer", ID, nullable=False),
        sa.Column("memory_ids", sa.ARRAY(ID), server_default="{}", nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "agent_id", "user_id", "path", name=op.f("workspace_files_pk")),
    )
    op.create_table(
        "experiments",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("skill_id", ID, nullable=False),
        sa.Column("changeset_id", ID, nullable=False),
        sa.Column("status", ID, nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["changeset_id"], ["changesets.id"], name=op.f("experiments_changeset_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["skill_id"], ["skills.id"], name=op.f("experiments_skill_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("experiments_pk")),
    )
    op.create_index("experiments_by_agent", "experiments", ["tenant_id", "agent_id", "id"])
    op.create_index("experiments_by_changeset", "experiments", ["changeset_id"])
    op.create_index("experiments_by_skill", "experiments", ["skill_id"])
    op.create_table(
        "exposures",
        sa.Column("recall_id", ID, nullable=False),
        sa.Column("trial", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("arm", ID, nullable=False),
        sa.Column("unit", ID, nullable=False),
        sa.Column("reward", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["recall_id"], ["recalls.id"], name=op.f("exposures_recall_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("recall_id", "trial", name=op.f("exposures_pk")),
    )
    op.create_index(
        "exposures_by_trial",
        "exposures",
        ["tenant_id", "trial", "agent_id", "arm", "unit"],
        postgresql_include=["reward", "recall_id"],
    )
    op.create_table(
        "skill_versions",
        sa.Column("skill_id", ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("changeset_id", ID, nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["skill_id"], ["skills.id"], name=op.f("skill_versions_skill_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("skill_id", "version", name=op.f("skill_versions_pk")),
    )
    op.create_table(
        "spans",
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("trace_id", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=True),
        sa.Column("span", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id", "trace_id"],
            ["traces.tenant_id", "traces.id"],
            name=op.f("spans_tenant_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("tenant_id", "trace_id", "id", name=op.f("spans_pk")),
    )
    op.create_index(
        "spans_by_user", "spans", ["tenant_id", "user_id"], postgresql_where=sa.text("user_id IS NOT NULL")
    )
    op.create_table(
        "topics",
        sa.Column("id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("tool", ID, nullable=True),
        sa.Column("skill_id", ID, nullable=True),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("embedding", VECTOR(), nullable=True),
        sa.Column("embedding_model", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["skill_id"], ["skills.id"], name=op.f("topics_skill_id_fk"), ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("topics_pk")),
    )
    op.create_index("topics_by_revision", "topics", ["tenant_id", "agent_id", "revision"])
    op.create_table(
        "examples",
        sa.Column("topic_id", ID, nullable=False),
        sa.Column("episode_id", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("gist", sa.Text(), nullable=False),
        sa.Column("lessons", sa.Text(), nullable=False),
        sa.Column("task_embedding", VECTOR(), nullable=True),
        sa.Column("lessons_embedding", VECTOR(), nullable=True),
        sa.Column("embedding_model", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("examples_episode_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["topic_id"], ["topics.id"], name=op.f("examples_topic_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("topic_id", "episode_id", name=op.f("examples_pk")),
    )
    op.create_index("examples_by_embedder", "examples", ["embedding_model"])
    op.create_index("examples_by_episode", "examples", ["episode_id"])
    op.create_table(
        "findings",
        sa.Column("episode_id", ID, nullable=False),
        sa.Column("text_key", ID, nullable=False),
        sa.Column("tenant_id", ID, nullable=False),
        sa.Column("agent_id", ID, nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("topic_id", ID, nullable=False),
        sa.Column("signature", ID, nullable=False),
        sa.Column("pattern", ID, nullable=False),
        sa.Column("task_key", ID, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finding", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_id"], ["episodes.id"], name=op.f("findings_episode_id_fk"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["topic_id"], ["topics.id"], name=op.f("findings_topic_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("episode_id", "text_key", name=op.f("findings_pk")),
    )
    op.create_index("findings_by_pattern", "findings", ["pattern", "episode_id"])
    op.create_index("findings_by_signature", "findings", ["tenant_id", "agent_id", "signature", "episode_id"])
    op.create_index("findings_by_topic", "findings", ["topic_id", "episode_id"])
    for table in (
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
    ):
        op.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        op.execute(f"CREATE POLICY own_tenant ON {table} USING ({OWN_TENANT})")
