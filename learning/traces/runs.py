"""The runs in a trace: one for each agent and user. They depend on which spans there are, never on their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import TypeVar

from afterwit.learning.run import Run, is_user
from afterwit.learning.traces.spans import Kind, Span
from afterwit.models import Message, Outcome, ToolCall

T = TypeVar("T")

_MAX_SKILLS = 50
_MAX_HEIRS = 20
"""How many of a user's runs take a copy of what the spans around them say."""
_EPOCH = datetime.fromtimestamp(0, UTC)
_MAKES_A_RUN = (Kind.agent, Kind.workflow, Kind.model)
_WORK = (Kind.model, Kind.tool)


@dataclass(frozen=True)
class TracedRun:
    agent_id: str
    user_id: str | None
    session_id: str | None
    recall_id: str | None
    started_at: datetime | None
    run: Run


def runs_in(trace_id: str, spans: Iterable[Span], *, has_ended: bool) -> list[TracedRun]:
    """Until the trace has ended, a run needs both an agent and a user: a span still to come may name them.

    Learning from it sooner would teach the wrong agent, or share what belongs to one user.
    """
    trace = _Trace(spans, has_ended=has_ended)
    groups: defaultdict[tuple[str, str | None], list[Span]] = defaultdict(list)
    if trace.agents:
        for span in trace.spans:
            if owner := trace.owner(span):
                groups[trace.agent_id(owner), trace.user_id(owner)].append(span)
    elif has_ended or _of(trace.spans, Kind.workflow):
        named = _first(s.agent_id for s in trace.spans) or _first(s.implied_agent_id for s in trace.spans)
        for span in trace.spans:
            groups[named or "default", trace.user_id(span)].append(span)
    # An agent that only passed the task on, such as a proxy, made no run of its own.
    worthwhile = [(scope, own) for scope, own in groups.items() if any(map(_shows_something, own))]
    runs, heirs = [], Counter[str | None]()
    for (agent_id, user_id), own in worthwhile or list(groups.items())[:1]:
        if (user_id or has_ended) and any(span.kind in _MAKES_A_RUN or span.inputs for span in own):
            heirs[user_id] += 1
            runs.append(_run(trace_id, agent_id, user_id, own, trace, inherits=heirs[user_id] <= _MAX_HEIRS))
    return runs


class _Trace:
    def __init__(self, spans: Iterable[Span], *, has_ended: bool) -> None:
        self._has_ended = has_ended
        self.spans = sorted(spans, key=lambda span: (span.start_ns, -span.end_ns, span.id))
        self._by_id = {span.id: span for span in self.spans}
        self.agents = _of(self.spans, Kind.agent)
        self._agent_above = self._nearest(lambda span: span.kind is Kind.agent)
        self._named_above = self._nearest(
            lambda span: span.kind is Kind.agent and bool(span.agent_id or span.implied_agent_id)
        )
        self._users = self._named_users()
        # Until the end, the span that names another user may be yet to come.
        self._user_id = _first(span.user_id for span in self.spans) if has_ended else None
        self.around = [s for s in self.spans if s.kind not in _WORK and not self._enclosing(s)]
        """The spans outside every agent. What they say holds for each run."""
        self._agent_id = _first(span.agent_id for span in self.around)

    def owner(self, span: Span) -> Span | None:
        owner = self._enclosing(span)
        if owner is None and self._has_ended and span.kind in _WORK:
            # As in a graph, whose tools run beside the agent that asked for them.
            return _first(a for a in reversed(self.agents) if a.start_ns <= span.start_ns) or self.agents[0]
        return owner

    def agent_id(self, agent: Span) -> str:
        named = self._named_above[agent.id] or agent
        return named.agent_id or self._agent_id or named.implied_agent_id or "default"

    def user_id(self, span: Span) -> str | None:
        return self._users.get(span.id, self._user_id)

    def _named_users(self) -> dict[str, str]:
        """For each span, the nearest user above it. An agent with none above has the first that its own spans name."""
        named = {span.id: span.user_id for span in self.spans if span.user_id}
        above = self._nearest(lambda span: span.id in named)
        for span in self.spans:
            if span.user_id and (agent := self._enclosing(span)) and not above[agent.id]:
                named.setdefault(agent.id, span.user_id)
        above = self._nearest(lambda span: span.id in named)
        return {span_id: named[span.id] for span_id, span in above.items() if span}

    def _enclosing(self, span: Span) -> Span | None:
        """By its parents or, since a span between them may not have been kept, by time."""
        if (agent := self._agent_above[span.id]) or span.parent_id is None:
            return agent
        return _first(
            agent
            for agent in reversed(self.agents)
            if agent.start_ns <= span.start_ns and span.end_ns <= agent.end_ns and agent.parent_id != span.id
            if not (span.user_id and agent.user_id) or span.user_id == agent.user_id
        )

    def _nearest(self, matches: Callable[[Span], bool]) -> dict[str, Span | None]:
        """For each span, itself or its closest ancestor that matches."""
        found: dict[str, Span | None] = {span.id: span for span in self.spans if matches(span)}
        for start in self.spans:
            path = []
            span: Span | None = start
            while span and span.id not in found:
                found[span.id] = None  # Also ends a loop of parents.
                path.append(span.id)
                span = self._by_id.get(span.parent_id or "")
            found.update(dict.fromkeys(path, found[span.id] if span else None))
        return found


def _run(
    trace_id: str, agent_id: str, user_id: str | None, own: list[Span], trace: _Trace, *, inherits: bool
) -> TracedRun:
    of_user = (span for span in trace.spans if trace.user_id(span) == user_id)
    around = [span for span in trace.around if inherits and trace.user_id(span) == user_id]
    agents, models = _of(own, Kind.agent), _of(own, Kind.model)
    outer = _of(around, Kind.workflow, Kind.chain)[:1]
    heads = agents or outer or models or own
    # Among equals the first span has the question, and the one that ended last has the answer.
    sources = [agents, models, outer] if agents else [outer, models]
    inputs = _first(span.inputs for spans in sources for span in spans) or []
    outputs = _first(span.outputs for spans in sources for span in _last_first(spans)) or []
    error = _last_first(heads)[0].error
    telling = [*_last_first(heads), *own, *around]
    start_ns, end_ns = heads[0].start_ns, max(span.end_ns for span in heads)
    run = Run(
        task=_first(message.content for message in reversed(inputs) if is_user(message)),
        messages=[*inputs, *_later_turns(agents), *outputs],
        tool_calls=_calls(own),
        outcome=_first(span.outcome for span in telling) or (Outcome.failure if error else Outcome.unknown),
        verification=_first(span.verification for span in telling),
        error=error,
        duration_ms=(end_ns - start_ns) // 1_000_000 if 0 < start_ns <= end_ns else None,
        framework=_first(span.framework for span in telling) or "otel",
        skills_loaded=list(dict.fromkeys(span.skill for span in own if span.skill))[:_MAX_SKILLS],
        metadata={"trace_id": trace_id},
    )
    return TracedRun(
        agent_id,
        user_id,
        session_id=_first(span.session_id for span in (*telling, *of_user)),
        recall_id=_first(span.recall_id for span in telling),
        started_at=_EPOCH + timedelta(microseconds=start_ns // 1000) if start_ns else None,
        run=run,
    )


def _later_turns(agents: Sequence[Span]) -> list[Message]:
    """Where one trace holds a whole conversation: each reply but the last, and what the user said to it."""
    between: list[Message] = []
    for before, after in pairwise(span for span in agents if span.inputs):
        *history, said = after.inputs
        # A prompt that repeats no history may be a program's next step, not the user's reply.
        if before.inputs[-1] in history and is_user(said) and after.inputs != before.inputs:
            between += [*before.outputs, said]
    return between


def _calls(spans: Sequence[Span]) -> list[ToolCall]:
    """Where tools have no spans of their own, the fullest account that the messages give."""
    if tools := _of(spans, Kind.tool):
        return [call for span in tools for call in span.calls]
    return max((span.calls for span in _last_first(spans)), key=len)


def _shows_something(span: Span) -> bool:
    return span.kind in _WORK or any(
        (span.inputs, span.outputs, span.recall_id, span.outcome, span.verification, span.skill)
    )


def _of(spans: Iterable[Span], *kinds: Kind) -> list[Span]:
    return [span for span in spans if span.kind in kinds]


def _last_first(spans: Sequence[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (-span.end_ns, span.start_ns, span.id))


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)
