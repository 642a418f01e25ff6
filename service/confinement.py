"""Holds a bound key to its binding where the request has no scope: objects named by id, and spans."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from afterwit.learning.traces.reading import SpanReader, agent_id_for
from afterwit.learning.traces.spans import SentSpan
from afterwit.models.fields import SHARED_AGENT
from afterwit.service.access import Caller
from afterwit.service.bindings import Binding
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.service.skills.reading import resolve_skill
from afterwit.store import episodes


def require_episode(core: Core, caller: Caller, episode_id: str) -> None:
    """Another's episode cannot be told from one that does not exist."""
    with core.database.autocommit(caller.tenant_id) as tx:
        episode = episodes.get(tx, episode_id)
    if episode is None or not caller.binding.covers(episode.agent_id, episode.user_id):
        raise NotFoundError("No such episode.")


def require_skill(core: Core, caller: Caller, agent_id: str, ref: str) -> None:
    """A skill belongs to no user: what only one user's runs taught is stored as their memory."""
    with core.database.autocommit(caller.tenant_id) as tx:
        owner = resolve_skill(tx, agent_id, ref).agent_id
    if owner != SHARED_AGENT and caller.binding.agent_id not in (None, owner):
        raise NotFoundError("No such skill.")


def confine_spans(caller: Caller, sent: Iterable[SentSpan], agent: str | None) -> Iterator[SentSpan]:
    """Gives each span the key's agent and user, in a trace that is the key's alone.

    Otherwise, by quoting a trace id, the key could add to another's runs, or take them over.
    """
    binding, reader = caller.binding, SpanReader()
    binding.check(agent_id_for(agent))
    named = {"afterwit.agent_id": binding.agent_id, "afterwit.user_id": binding.user_id}
    stamp = {name: value for name, value in named.items() if value}
    for span in sent:
        attributes = span.attributes | stamp if _is_of_a_run(span, reader, binding) else {}
        yield replace(span, trace_id=f"{span.trace_id}/{caller.actor}", attributes=attributes)


def _is_of_a_run(sent: SentSpan, reader: SpanReader, binding: Binding) -> bool:
    """Refuses a span that names another agent or user."""
    try:
        span = reader.read(sent)
    except RecursionError:
        return True  # It is rejected when it is stored, with that reason.
    if span:
        binding.check(span.agent_id, span.user_id)
    return span is not None
