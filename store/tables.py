from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from afterwit.learning.findings import Finding
from afterwit.learning.run import Run
from afterwit.learning.skill_document import Passage
from afterwit.models import AgentSettings, BackfillScheduleIn, Feedback
from afterwit.store.records import Profile, Provenance, Served, StoredRule
from afterwit.store.types import Document, Embedding

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pk", "fk": "%(table_name)s_%(column_0_name)s_fk"}
)

EVERYONE = ""
"""The `user_id` of a row that belongs to no one user. Unlike NULL it can be part of a key."""
PENDING = text("stage IN ('recorded', 'harvested', 'reflected')")
AWAITS_MODEL = text("consultation IN ('waiting', 'compared')")
SET_ASIDE_BY_MODEL = text("consultation = 'set_aside'")
HARMED = text("harmed <> '{}'")
CURRENT = text("invalid_at IS NULL")

# Byte order compares fastest, and keeps ids in the order of their making under any locale.
Id = Text(collation="C")


def _id(name: str = "id", *args: Any, nullable: bool = False, primary_key: bool = False) -> Column[str]:
    return Column(name, Id, *args, nullable=nullable, primary_key=primary_key)


def _time(name: str, **options: Any) -> Column[Any]:
    return Column(name, DateTime(timezone=True), **options)


def _now(name: str) -> Column[Any]:
    return _time(name, nullable=False, server_default=func.now())


def _list(name: str) -> Column[Any]:
    return Column(name, ARRAY(Id), nullable=False, server_default="{}")


def _owner() -> list[Column[Any]]:
    return [_id("tenant_id"), _id("agent_id")]


def _consulted() -> list[Column[Any]]:
    return [
        _id("consultation", nullable=True),
        Column("attempts", Integer, nullable=False, server_default="0"),
        Column("reason", Text),
    ]


def _searchable() -> list[Column[Any]]:
    return [
        Column("terms", Text, nullable=False),
        Column("embedding", Embedding),
        Column("embedding_model", Text),
        # The version of its scope at which the row last changed.
        Column("revision", BigInteger, nullable=False),
    ]


api_keys = Table(
    "api_keys",
    metadata,
    _id(primary_key=True),
    _id("tenant_id"),
    Column("name", Text, nullable=False),
    _list("permissions"),
    _id("secret_hash"),
    _now("created_at"),
    _time("last_used_at"),
    Index("api_keys_by_secret", "secret_hash", unique=True),
)

agents = Table(
    "agents",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _time("last_cycle_at"),
    Column("failure_reason", Text),
    _time("failed_at"),
    Column("waiting_for", Text),
    # A pack is due while more have been asked for than answered.
    Column("packs_asked", BigInteger, nullable=False, server_default="0"),
    Column("packs_answered", BigInteger, nullable=False, server_default="0"),
    _time("last_trained_at"),
    _list("vetoed_ops"),
    Column("settings", Document(AgentSettings), nullable=False, default=AgentSettings()),
)

scopes = Table(
    "scopes",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _id("user_id", primary_key=True),
    Column("version", BigInteger, nullable=False),
    # Rows were deleted at this version, so an older index must be rebuilt rather than topped up.
    Column("purged_at_version", BigInteger, nullable=False, server_default="0"),
    Column("profile", Document(Profile)),
    # The agent's active pack. Promotion and rollback change this and nothing else.
    _id("pack_id", nullable=True),
)

packs = Table(
    "packs",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _id(primary_key=True),
    _id("cycle_key", nullable=True),
    Column("manifest", Text, nullable=False),
    _list("checksums"),
    Column("was_promoted", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    _now("created_at"),
    Index("packs_once_a_cycle", "tenant_id", "agent_id", "cycle_key", unique=True),
)

pack_files = Table(
    "pack_files",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _id("checksum", primary_key=True),
    Column("content", Text, nullable=False),
)

teacher_artifacts = Table(
    "teacher_artifacts",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _id(primary_key=True),
    Column("kind", Text, nullable=False),
    Column("content", Text),
    Column("task", Text),
    _id("block_id", nullable=True),
    _id("memory_id", nullable=True),
    _time("observed_at", nullable=False),
)

usage = Table(
    "usage",
    metadata,
    _id("tenant_id", primary_key=True),
    Column("day", Date, primary_key=True),
    _id("purpose", primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("calls", "input_tokens", "output_tokens")),
)

episodes = Table(
    "episodes",
    metadata,
    _id(primary_key=True),
    *_owner(),
    _id("user_id"),
    _id("idempotency_key", nullable=True),
    _id("session_id", nullable=True),
    _id("recall_id", nullable=True),
    Column("run", Document(Run), nullable=False),
    Column("feedback", Document(Feedback)),
    _time("occurred_at", nullable=False),
    _now("created_at"),
    _id("lane"),
    _id("stage"),
    *_consulted(),
    Column("reward", Double),
    Column("label_source", Text),
    _time("learned_at"),
    Index("episodes_once", "tenant_id", "agent_id", "user_id", "idempotency_key", unique=True),
    Index(
        "episodes_by_stage",
        "tenant_id",
        "agent_id",
        "stage",
        "lane",
        "id",
        postgresql_include=["consultation"],
    ),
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
    _id(primary_key=True),
    *_owner(),
    _id("user_id"),
    Column("query", Text, nullable=False),
    Column("served", Document(Served), nullable=False),
    # The one run that this recall can earn credit from.
    _id("episode_id", nullable=True),
    _list("loaded"),
    Column("reward", Double),
    Column("label_source", Text),
    _time("labelled_at"),
    _now("created_at"),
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
    _id("episode_id", primary_key=True),
    _id("block_id", primary_key=True),
    *_owner(),
    _list("rule_ids"),
    _list("helped"),
    _list("harmed"),
    Column("reward", Double),
    Column("label_source", Text),
    Index("evidence_by_block", "block_id"),
    Index("evidence_of_harm", "tenant_id", "agent_id", postgresql_where=HARMED),
)

skills = Table(
    "skills",
    metadata,
    _id(primary_key=True),
    *_owner(),
    _id("name"),
    Column("description", Text, nullable=False),
    Column("document", Text, nullable=False),
    Column("rules", Document(tuple[StoredRule, ...]), nullable=False),
    Column("passages", Document(tuple[Passage, ...]), nullable=False),
    # Learned rules that a person took out, and that learning must not put back.
    _list("dismissed"),
    _list("tags"),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("pinned", Boolean, nullable=False, server_default=false()),
    # Set while learning alone has written it: its topic then decides when it is served.
    _id("topic_id", nullable=True),
    *_searchable(),
    _now("created_at"),
    _now("updated_at"),
    Index("skills_by_name", "tenant_id", "agent_id", "name", unique=True),
    Index("skills_by_embedder", "embedding_model"),
    Index("skills_by_revision", "tenant_id", "agent_id", "revision"),
)

skill_versions = Table(
    "skill_versions",
    metadata,
    _id("skill_id", ForeignKey(skills.c.id, ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True),
    _id("tenant_id"),
    _id("changeset_id"),
    Column("document", Text, nullable=False),
    Column("rules", Document(tuple[StoredRule, ...]), nullable=False),
    Column("source", Text, nullable=False),
    Column("created_by", Text, nullable=False),
    _now("created_at"),
)

topics = Table(
    "topics",
    metadata,
    _id(primary_key=True),
    *_owner(),
    # Set if its lessons are about calling one tool.
    _id("tool", nullable=True),
    _id("skill_id", ForeignKey(skills.c.id, ondelete="SET NULL"), nullable=True),
    *_searchable(),
    Index("topics_by_revision", "tenant_id", "agent_id", "revision"),
)

examples = Table(
    "examples",
    metadata,
    _id("topic_id", ForeignKey(topics.c.id, ondelete="CASCADE"), primary_key=True),
    _id("episode_id", ForeignKey(episodes.c.id, ondelete="CASCADE"), primary_key=True),
    _id("tenant_id"),
    _id("user_id"),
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
    _id("episode_id", ForeignKey(episodes.c.id, ondelete="CASCADE"), primary_key=True),
    _id("text_key", primary_key=True),
    *_owner(),
    _id("user_id"),
    _id("topic_id", ForeignKey(topics.c.id, ondelete="CASCADE")),
    _id("signature"),
    _id("pattern"),
    _id("task_key"),
    _time("at", nullable=False),
    Column("finding", Document(Finding), nullable=False),
    Index("findings_by_signature", "tenant_id", "agent_id", "signature", "episode_id"),
    Index("findings_by_topic", "topic_id", "episode_id"),
    Index("findings_by_pattern", "pattern", "episode_id"),
)

memories = Table(
    "memories",
    metadata,
    _id(primary_key=True),
    *_owner(),
    _id("user_id"),
    Column("kind", Text, nullable=False),
    Column("content", Text, nullable=False),
    _id("content_key"),
    Column("confidence", Double, nullable=False),
    _time("valid_from", nullable=False),
    _time("invalid_at"),
    _id("superseded_by", nullable=True),
    _list("sources"),
    # Set for a lesson learned from one user's runs.
    _id("topic_id", nullable=True),
    _id("pattern", nullable=True),
    Column("provenance", Document(Provenance)),
    *_consulted(),
    *_searchable(),
    _now("created_at"),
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
    Index("memories_by_agent", "tenant_id", "agent_id", "id"),
    Index("memories_by_pattern", "pattern", "user_id", postgresql_where=text("pattern IS NOT NULL")),
)

workspace_files = Table(
    "workspace_files",
    metadata,
    _id("tenant_id", primary_key=True),
    _id("agent_id", primary_key=True),
    _id("user_id", primary_key=True),
    _id("path", primary_key=True),
    _id("checksum"),
    _id("role"),
    _id("layer"),
    _list("memory_ids"),
)

backfill_schedules = Table(
    "backfill_schedules",
    metadata,
    _id("tenant_id", primary_key=True),
    _id(primary_key=True),
    _id("agent_id"),
    Column("request", Document(BackfillScheduleIn), nullable=False),
    Column("paused", Boolean, nullable=False),
)

Index("episodes_by_time", episodes.c.tenant_id, episodes.c.agent_id, episodes.c.occurred_at, episodes.c.id)
