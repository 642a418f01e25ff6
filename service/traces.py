"""Stores spans, and keeps each trace's episodes equal to what its spans so far amount to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from afterwit.learning.textless import textless_run, textless_span
from afterwit.learning.traces.reading import SpanReader, is_internal
from afterwit.learning.traces.runs import TracedRun, runs_in
from afterwit.learning.traces.spans import SentSpan, Span
from afterwit.models import Lane
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.episodes import retract, revise
from afterwit.store import episodes, traces
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.ids import new_id
from afterwit.store.traces import Trace, TraceState

MAX_SPANS_OF_A_KIND = 1000
"""In one trace. By kind, so that no flood of calls keeps out the agent's span, which comes last."""
QUIET_AFTER = timedelta(minutes=30)
_SETTLED_AT_ONCE = 200
_PURGED_AT_ONCE = 5000


@dataclass
class Ingested:
    episode_ids: list[str] = field(default_factory=list)
    """Of every trace in the request, new or not."""
    created: list[StoredEpisode] = field(default_factory=list)
    agents_with_work: set[str] = field(default_factory=set)
    rejected: Counter[str] = field(default_factory=Counter)
    """Spans, by the reason."""


def ingest(
    core: Core, caller: Caller, sent: Iterable[SentSpan], lane: Lane = Lane.live, agent: str | None = None
) -> Ingested:
    """The spans and the episodes that follow from them are committed together."""
    reader, result = SpanReader(agent), Ingested()
    arrived: defaultdict[str, list[Span]] = defaultdict(list)
    ended: defaultdict[str, bool] = defaultdict(bool)
    for each in sent:
        if is_internal(each):
            continue
        try:
            span = reader.read(each)
        except RecursionError:
            result.rejected["an attribute is nested too deeply"] += 1
            continue
        if span:
            arrived[each.trace_id].append(core.policy.captured(span, textless_span))
        if span or each.ends_trace:
            ended[each.trace_id] |= each.ends_trace
    if not ended:
        return result
    with core.database.transaction(caller.tenant_id) as tx:
        touched = traces.touch(tx, ended, lane)
        known = traces.spans_of(tx, ended)
        new = {key: _admitted(spans, known[key], result.rejected) for key, spans in arrived.items()}
        traces.add_spans(tx, new, known)
        spans = {key: [*known[key].values(), *new.get(key, ())] for key in ended}
        _make_episodes(core.hurried, tx, touched, spans, result)
    return result


def tidy_traces(core: Core, now: datetime) -> Counter[str]:
    """Makes the episodes of traces whose outermost span never came, then purges those that expect no more."""
    counts: Counter[str] = Counter()
    with core.database.across_tenants() as connection:
        tenant_ids = traces.tenants_with_open(connection, now - QUIET_AFTER)
    for tenant_id in tenant_ids:
        while settled := _settle(core, tenant_id, now - QUIET_AFTER):
            counts["traces_settled"] += settled
    with core.database.across_tenants() as connection:
        while purged := traces.purge(connection, now, _PURGED_AT_ONCE):
            counts["traces_purged"] += purged
    return counts


def _settle(core: Core, tenant_id: str, silent_since: datetime) -> int:
    with core.database.transaction(tenant_id) as tx:
        quiet = traces.mark_quiet(tx, silent_since, _SETTLED_AT_ONCE)
        known = traces.spans_of(tx, [trace.id for trace in quiet])
        _make_episodes(core, tx, quiet, {trace.id: known[trace.id].values() for trace in quiet}, Ingested())
    return len(quiet)


def _admitted(arrived: Sequence[Span], known: Mapping[str, Span], rejected: Counter[str]) -> list[Span]:
    new: dict[str, Span] = {}
    counts = Counter((span.kind, span.parent_id is None) for span in known.values())
    for span in arrived:
        if span.id in known or span.id in new:
            continue
        counts[kind := (span.kind, span.parent_id is None)] += 1
        if counts[kind] <= MAX_SPANS_OF_A_KIND:
            new[span.id] = span
        else:
            rejected[f"a trace holds at most {MAX_SPANS_OF_A_KIND:,} {span.kind} spans"] += 1
    return list(new.values())


def _make_episodes(
    core: Core, tx: Tx, touched: Sequence[Trace], spans: Mapping[str, Iterable[Span]], result: Ingested
) -> None:
    stored = episodes.lock(tx, [episode_id for trace in touched for episode_id in trace.episode_ids])
    owned: dict[str, list[str]] = {}
    fresh: list[tuple[str, StoredEpisode]] = []
    for trace in touched:
        runs = runs_in(trace.id, spans[trace.id], has_ended=trace.state is not TraceState.open)
        due = {
            (each.agent_id, each.user_id): replace(each, run=core.policy.captured(each.run, textless_run))
            for each in runs
        }
        earlier = [stored[episode_id] for episode_id in trace.episode_ids if episode_id in stored]
        owned[trace.id], misplaced = [], []
        for old in earlier:
            if run := due.pop((old.agent_id, old.user_id), None):
                owned[trace.id].append(old.id)
                if revise(core, tx, old, _episode(trace, run, old)):
                    result.agents_with_work.add(old.agent_id)
            else:
                retract(core, tx, old)
                misplaced.append(old)
        # A run that turns out to be another agent's or user's keeps its id and its feedback.
        fresh += [
            (trace.id, _episode(trace, run, misplaced.pop(0) if misplaced else None)) for run in due.values()
        ]
        result.episode_ids += owned[trace.id]
    ids = episodes.add(tx, [episode for _, episode in fresh]) if fresh else []
    for episode_id, (trace_id, episode) in zip(ids, fresh, strict=True):
        result.episode_ids.append(episode_id)
        # Otherwise the trace was purged and is being sent again: a part of it must not replace the whole.
        if episode_id == episode.id:
            owned[trace_id].append(episode_id)
            result.agents_with_work.add(episode.agent_id)
            if episode_id not in stored:
                result.created.append(episode)
            if episode.feedback:
                episodes.set_feedback(tx, episode_id, episode.feedback)
    traces.set_episodes(tx, {t.id: owned[t.id] for t in touched if owned[t.id] != t.episode_ids})


def _episode(trace: Trace, traced: TracedRun, earlier: StoredEpisode | None) -> StoredEpisode:
    now = datetime.now(UTC)
    # A start that is unknown or in the future gives way to the time of arrival.
    arrived_at = earlier.created_at if earlier else now
    episode = StoredEpisode(
        id=new_id("ep"),
        agent_id=traced.agent_id,
        user_id=traced.user_id,
        idempotency_key=f"otel:{trace.id}",
        session_id=traced.session_id,
        recall_id=traced.recall_id,
        run=traced.run,
        occurred_at=min(traced.started_at or arrived_at, arrived_at),
        created_at=arrived_at,
        lane=trace.lane,
    )
    return replace(episode, id=earlier.id, feedback=earlier.feedback) if earlier else episode
