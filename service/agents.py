"""How far each agent's learning has come. Postgres alone answers, so this works with Temporal down."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from afterwit.learning.packs.files import fast_boot
from afterwit.models import (
    AgentRuntime,
    AgentSettings,
    DailyUsage,
    Failure,
    Lane,
    Materialization,
    Pending,
    Retried,
)
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import (
    agents,
    audit,
    consultations,
    episodes,
    scopes,
    standing,
    teaching,
    usage,
)
from afterwit.store.database import Tx
from afterwit.store.standing import Standing

_COUNTED_AT_MOST = 10_000
_SWEPT_AT_ONCE = 500
_USAGE_ROWS = 500


@dataclass(frozen=True)
class Stock:
    """The work that waits, and what the operator and the gates allow."""

    live: int = 0
    backfill: int = 0
    for_model: bool = False
    is_pack_due: bool = False
    interactions: int = 0
    feedback_events: int = 0
    settings: AgentSettings = field(default_factory=AgentSettings)


def workflow_id(tenant_id: str, agent_id: str) -> str:
    return f"learn/{tenant_id}/{agent_id}"


def agent_runtime(core: Core, caller: Caller, agent_id: str) -> AgentRuntime:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _runtimes(core, tx, [agent_id])[0]


def list_agents(core: Core, caller: Caller, *, limit: int, after: str | None) -> list[AgentRuntime]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _runtimes(core, tx, agents.ids(tx, limit=limit, after=after))


def read_settings(core: Core, caller: Caller, agent_id: str) -> AgentSettings:
    with core.database.autocommit(caller.tenant_id) as tx:
        return agents.get(tx, agent_id).settings


def change_settings(core: Core, caller: Caller, agent_id: str, changes: AgentSettings) -> AgentSettings:
    with core.database.transaction(caller.tenant_id) as tx:
        named = changes.model_fields_set
        if "holdout_rate" in named:  # First, since every writer locks the scope before the agent.
            scopes.set_holdout_rate(tx, agent_id, changes.holdout_rate)
        audit.note(
            tx, caller.actor, "agent.configured", agent_id, **changes.model_dump(mode="json", include=named)
        )
        return agents.change_settings(tx, agent_id, {name: getattr(changes, name) for name in named})


def retry_set_aside(core: Core, caller: Caller, agent_id: str) -> Retried:
    with core.database.transaction(caller.tenant_id) as tx:
        retried = episodes.retry_set_aside(tx, agent_id) + consultations.retry_set_aside(tx, agent_id)
        audit.note(tx, caller.actor, "agent.retried", agent_id, retried=retried)
        return Retried(retried=retried)


def list_usage(core: Core, caller: Caller) -> list[DailyUsage]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return usage.newest(tx, _USAGE_ROWS)


def ask_for_cycle(core: Core, caller: Caller, agent_id: str) -> None:
    """Stored, so that the request outlasts a lost nudge, and `runtime` is not caught up until it is met."""
    with core.database.autocommit(caller.tenant_id) as tx:
        agents.ask_for_pack(tx, agent_id)


def take_stock(core: Core, tenant_id: str, agent_id: str) -> Stock:
    with core.database.autocommit(tenant_id) as tx:
        pending = episodes.pending_by_lane(tx, agent_id, at_most=_COUNTED_AT_MOST)
        agents.note_cycle(tx, agent_id)
        agent = agents.get(tx, agent_id)
        settings, for_model = agent.settings, consultations.any_waiting(tx, agent_id)
        if agent.waiting_for and not for_model:  # The workflow that noted it may have been lost since.
            agents.note_waiting(tx, agent_id, None)
        feedback = episodes.count_interactions(
            tx, agent_id, with_feedback=True, at_most=settings.reshape_after_feedback
        )
        return Stock(
            live=pending[Lane.live],
            backfill=pending[Lane.backfill],
            for_model=for_model,
            is_pack_due=agent.is_pack_due,
            interactions=episodes.count_interactions(
                tx, agent_id, with_feedback=False, at_most=settings.connect_after_interactions
            ),
            feedback_events=feedback + teaching.count(tx, agent_id),
            settings=settings,
        )


def note_waiting(core: Core, tenant_id: str, agent_id: str, reason: str | None) -> None:
    with core.database.autocommit(tenant_id) as tx:
        agents.note_waiting(tx, agent_id, reason)


def note_failure(core: Core, tenant_id: str, agent_id: str, reason: str) -> None:
    with core.database.autocommit(tenant_id) as tx:
        agents.note_failure(tx, agent_id, reason)


def agents_with_work(core: Core) -> list[tuple[str, str]]:
    with core.database.across_tenants() as connection:
        return agents.with_work(connection, _SWEPT_AT_ONCE)


def _runtimes(core: Core, tx: Tx, agent_ids: Sequence[str]) -> list[AgentRuntime]:
    model = core.embedder.model
    return [_runtime(tx.tenant_id, each, model) for each in standing.of_agents(tx, agent_ids, model)]


def _runtime(tenant_id: str, found: Standing, embedding_model: str) -> AgentRuntime:
    agent_id, agent, counts, active, last = found
    pending = Pending(
        live=counts.live,
        backfill=counts.backfill,
        memories=counts.memories_awaiting_model,
        pack=agent.is_pack_due,
        embeddings=counts.stale_embeddings,
    )
    runtime = AgentRuntime(
        agent_id=agent_id,
        mode="caught_up" if agent.last_cycle_at else "cold_start",
        pending=pending,
        learned=counts.runs - counts.live - counts.backfill - counts.set_aside,
        set_aside=counts.set_aside,
        skills=counts.skills,
        memories=counts.memories,
        paused=agent.settings.paused,
        active_pack=active.id if active else fast_boot(agent_id, embedding_model).manifest.pack_id,
        handoff=active.handoff if active else "init_priors",
        last_materialization=None,
        last_failure=None,
        waiting_for=None,
        last_cycle_at=agent.last_cycle_at,
        workflow_id=workflow_id(tenant_id, agent_id),
    )
    if pending.live or pending.memories or pending.backfill:
        runtime.mode = "live_priority" if pending.live or pending.memories else "background_catchup"
        runtime.waiting_for = agent.waiting_for
    elif pending.pack:
        runtime.mode = "live_priority"
    if last:
        runtime.last_materialization = Materialization(
            pack_id=last.id, promoted=last.was_promoted, reason=last.reason, at=last.created_at
        )
    if agent.failure_reason and agent.failed_at:
        runtime.last_failure = Failure(reason=agent.failure_reason, at=agent.failed_at)
    return runtime
