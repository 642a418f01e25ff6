"""OpenTelemetry traces, kept for as long as more of their spans may come."""

from sqlalchemy import Column, ForeignKeyConstraint, Index, Table, text

from afterwit.learning.traces.spans import Span
from afterwit.store.tables.columns import id_column, list_column, metadata, now_column
from afterwit.store.types import Document

traces = Table(
    "traces",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column(primary_key=True),
    id_column("state"),
    id_column("lane"),
    list_column("episode_ids"),
    now_column("last_span_at"),
    Index("traces_by_age", "state", "last_span_at"),
)

spans = Table(
    "spans",
    metadata,
    id_column("tenant_id", primary_key=True),
    id_column("trace_id", primary_key=True),
    id_column(primary_key=True),
    # The user whom the span names, or else the only one whom its trace names.
    id_column("user_id", nullable=True),
    Column("span", Document(Span), nullable=False),
    ForeignKeyConstraint(["tenant_id", "trace_id"], [traces.c.tenant_id, traces.c.id], ondelete="CASCADE"),
    Index("spans_by_user", "tenant_id", "user_id", postgresql_where=text("user_id IS NOT NULL")),
)
