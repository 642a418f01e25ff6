"""Keys, sessions, agents, spending and the work that waits."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    Index,
    Integer,
    Table,
    Text,
)

from afterwit.models import AgentSettings, BackfillScheduleIn
from afterwit.store.records import Profile
from afterwit.store.tables.columns import (
    id_column,
    list_column,
    metadata,
    now_column,
    time_column,
)
from afterwit.store.types import Document

api_keys = Table(
    "api_keys",
    metadata,
    id_column(primary_key=True),
    id_column("tenant_id"),
    Column("name", Text, nullable=False),
    list_column("permissions"),
    id_column("secret_hash"),
    now_column("created_at"),
    time_column("last_used_at"),
    time_column("expires_at"),
    id_column("bound_agent_id", nullable=True),
    id_column("bound_user_id", nullable=True),
    Index("api_keys_by_secret", "secret_hash", unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    id_column("token_hash", primary_key=True),
    id_column("tenant_id"),
    # The key that it stands for, encrypted under its token.
    Column("sealed", Text, nullable=False),
    Column("is_link", Boolean, nullable=False),
    time_column("expires_at", nullable=False),
    Index("sessions_by_expiry", "tenant_id", "expires_at"),
)

agents = Table(
    "agents",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    time_column("last_cycle_at"),
    Column("failure_reason", Text),
    time_column("failed_at"),
    Column("waiting_for", Text),
    # A pack is due while more have been asked for than answered.
    Column("packs_asked", BigInteger, nullable=False, server_default="0"),
    Column("packs_answered", BigInteger, nullable=False, server_default="0"),
    time_column("last_trained_at"),
    time_column("last_curated_at"),
    list_column("vetoed_ops"),
    Column("settings", Document(AgentSettings), nullable=False, default=AgentSettings()),
)

scopes = Table(
    "scopes",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column("user_id", primary_key=True),
    Column("version", BigInteger, nullable=False),
    # Rows were deleted at this version, so an older index must be rebuilt rather than topped up.
    Column("purged_at_version", BigInteger, nullable=False, server_default="0"),
    Column("profile", Document(Profile)),
    # The agent's active pack. Promotion and rollback change this and nothing else.
    id_column("pack_id", nullable=True),
    # A copy of the agent's setting, which recall then reads with no further query.
    Column("holdout_rate", Double),
)

usage = Table(
    "usage",
    metadata,
    id_column("tenant_id", primary_key=True),
    Column("day", Date, primary_key=True),
    id_column("purpose", primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("calls", "input_tokens", "output_tokens")),
)

audit = Table(
    "audit",
    metadata,
    id_column(primary_key=True),
    id_column("tenant_id"),
    Column("actor", Text, nullable=False),
    id_column("action"),
    id_column("resource"),
    Column("details", Document(dict[str, Any]), nullable=False),
    now_column("at"),
    Index("audit_by_tenant", "tenant_id", "id"),
    Index("audit_by_age", "at"),
)

errands = Table(
    "errands",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("agent_id", primary_key=True),
    id_column("kind", primary_key=True),
    id_column("subject", primary_key=True),
    Column("asked", BigInteger, nullable=False, server_default="1"),
    Column("starts", Integer, nullable=False, server_default="0"),
    now_column("due_at"),
    Index("errands_by_time", "due_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column(primary_key=True),
    id_column("agent_id"),
    id_column("status"),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("last_error", Text),
    now_column("created_at"),
    time_column("delivered_at"),
    Index("deliveries_by_time", "tenant_id", "created_at"),
    Index("deliveries_by_age", "created_at"),
)

backfill_schedules = Table(
    "backfill_schedules",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column(primary_key=True),
    id_column("agent_id"),
    Column("request", Document(BackfillScheduleIn), nullable=False),
    Column("paused", Boolean, nullable=False),
)
