"""Traces and their spans. A trace's row is the lock under which its episodes are made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    func,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from afterwit.learning.traces.spans import Span
from afterwit.models import Lane
from afterwit.store.database import Tx
from afterwit.store.tables import spans, traces
from afterwit.store.tables.columns import Id

KEPT_ONCE_ENDED = timedelta(hours=1)
KEPT_WAITING = timedelta(days=1)


class TraceState(StrEnum):
    open = "open"
    quiet = "quiet"
    """Its outermost span never came, and its episodes were made without it."""
    ended = "ended"


@dataclass(frozen=True, slots=True)
class Trace:
    id: str
    state: TraceState
    lane: Lane
    episode_ids: list[str]


_COLUMNS = [traces.c[name] for name in Trace.__dataclass_fields__]


def touch(tx: Tx, ended: Mapping[str, bool], lane: Lane) -> list[Trace]:
    """Adds the traces that are new, and locks them all: in order, so that no two requests wait for each other."""
    statement = insert(traces)
    later = statement.excluded
    state = case((later.state == TraceState.ended, later.state), else_=traces.c.state)
    rows = [
        {
            "tenant_id": tx.tenant_id,
            "id": trace_id,
            "state": TraceState.ended if ended[trace_id] else TraceState.open,
            "lane": lane,
        }
        for trace_id in sorted(ended)
    ]
    upsert = statement.on_conflict_do_update(
        constraint=traces.primary_key, set_={"state": state, "lane": later.lane, "last_span_at": func.now()}
    )
    return [_trace(row) for row in tx.connection.execute(upsert.returning(*_COLUMNS), rows)]


def spans_of(tx: Tx, trace_ids: Collection[str]) -> defaultdict[str, dict[str, Span]]:
    wanted = spans.c.trace_id == func.any(literal(list(trace_ids), ARRAY(Id)))
    held: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for trace_id, span in tx.connection.execute(
        select(spans.c.trace_id, spans.c.span).where(tx.owns(spans), wanted)
    ):
        held[trace_id][span.id] = span
    return held


def add_spans(tx: Tx, new: Mapping[str, Sequence[Span]], held: Mapping[str, Mapping[str, Span]]) -> None:
    """Both are by trace. A span that names no user is filed under its trace's, while that has only one."""
    rows, refiled = [], []
    for trace_id, added in new.items():
        earlier = held[trace_id].values()
        user_id = _only_user([*earlier, *added])
        if user_id != _only_user(earlier):
            refiled += [
                {"trace": trace_id, "unnamed": span.id, "user_id": user_id}
                for span in earlier
                if not span.user_id
            ]
        key = {"tenant_id": tx.tenant_id, "trace_id": trace_id}
        rows += [key | {"id": span.id, "user_id": span.user_id or user_id, "span": span} for span in added]
    if refiled:
        same = (spans.c.trace_id == bindparam("trace"), spans.c.id == bindparam("unnamed"))
        tx.connection.execute(update(spans).where(tx.owns(spans), *same), refiled)
    if rows:
        tx.connection.execute(insert(spans), rows)


def set_episodes(tx: Tx, episode_ids: Mapping[str, list[str]]) -> None:
    if rows := [{"trace": trace_id, "episode_ids": ids} for trace_id, ids in episode_ids.items()]:
        tx.connection.execute(update(traces).where(tx.owns(traces), traces.c.id == bindparam("trace")), rows)


def tenants_with_open(connection: Connection, silent_since: datetime) -> list[str]:
    query = select(traces.c.tenant_id).where(_silent(TraceState.open, silent_since))
    return list(connection.scalars(query.distinct()))


def mark_quiet(tx: Tx, silent_since: datetime, limit: int) -> list[Trace]:
    due = select(traces.c.id).where(tx.owns(traces), _silent(TraceState.open, silent_since)).limit(limit)
    statement = update(traces).where(tx.owns(traces), traces.c.id.in_(due.with_for_update(skip_locked=True)))
    marked = statement.values(state=TraceState.quiet).returning(*_COLUMNS)
    return [_trace(row) for row in tx.connection.execute(marked)]


def purge(connection: Connection, now: datetime, limit: int) -> int:
    """Deletes up to `limit` traces that expect no more spans, of every tenant. Their episodes stay."""
    expired = _silent(TraceState.ended, now - KEPT_ONCE_ENDED) | _silent(TraceState.quiet, now - KEPT_WAITING)
    key = (traces.c.tenant_id, traces.c.id)
    due = select(*key).where(expired).limit(limit).with_for_update(skip_locked=True)
    return connection.execute(delete(traces).where(tuple_(*key).in_(due))).rowcount


def erase_user(tx: Tx, user_id: str) -> int:
    """Deletes every trace that names the user, with all of its spans."""
    named = select(spans.c.trace_id).where(tx.owns(spans), spans.c.user_id == user_id)
    return tx.connection.execute(delete(traces).where(tx.owns(traces), traces.c.id.in_(named))).rowcount


def _only_user(of_trace: Iterable[Span]) -> str | None:
    named = {span.user_id for span in of_trace if span.user_id}
    return named.pop() if len(named) == 1 else None


def _silent(state: TraceState, since: datetime) -> ColumnElement[bool]:
    return (traces.c.state == state) & (traces.c.last_span_at < since)


def _trace(row: Any) -> Trace:
    return Trace(row.id, TraceState(row.state), Lane(row.lane), row.episode_ids)
