"""How far each agent's learning has come. Postgres alone answers, so this works with Temporal down."""

from afterwit.models import AgentRuntime, Failure, Lane, Pending
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import agents, episodes, memories, skills
from afterwit.store.database import Tx
from afterwit.store.records import Stage

_COUNTED_AT_MOST = 10_000
_SWEPT_AT_ONCE = 500


def workflow_id(tenant_id: str, agent_id: str) -> str:
    return f"learn/{tenant_id}/{agent_id}"


def agent_runtime(core: Core, caller: Caller, agent_id: str) -> AgentRuntime:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _runtime(tx, agent_id)


def list_agents(core: Core, caller: Caller, *, limit: int, after: str | None) -> list[AgentRuntime]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return [_runtime(tx, agent_id) for agent_id in agents.ids(tx, limit=limit, after=after)]


def take_stock(core: Core, tenant_id: str, agent_id: str) -> Pending:
    with core.database.autocommit(tenant_id) as tx:
        pending = episodes.pending_by_lane(tx, agent_id, at_most=_COUNTED_AT_MOST)
        agents.note_cycle(tx, agent_id)
    return Pending(live=pending[Lane.live], backfill=pending[Lane.backfill])


def note_failure(core: Core, tenant_id: str, agent_id: str, reason: str) -> None:
    with core.database.autocommit(tenant_id) as tx:
        agents.note_failure(tx, agent_id, reason)


def agents_with_work(core: Core) -> list[tuple[str, str]]:
    with core.database.across_tenants() as connection:
        return episodes.agents_with_work(connection, _SWEPT_AT_ONCE)


def _runtime(tx: Tx, agent_id: str) -> AgentRuntime:
    counts = episodes.count_by_stage(tx, agent_id)
    agent = agents.get(tx, agent_id)

    def total(stages: set[Stage], lanes: set[Lane]) -> int:
        return sum(count for (stage, lane), count in counts.items() if stage in stages and lane in lanes)

    waiting = set(Stage) - {Stage.learned, Stage.set_aside}
    pending = Pending(live=total(waiting, {Lane.live}), backfill=total(waiting, {Lane.backfill}))
    runtime = AgentRuntime(
        agent_id=agent_id,
        mode="caught_up" if agent.last_cycle_at else "cold_start",
        pending=pending,
        learned=total({Stage.learned}, set(Lane)),
        set_aside=total({Stage.set_aside}, set(Lane)),
        skills=skills.count_served(tx, agent_id),
        memories=memories.count_current(tx, agent_id),
        active_pack=None,
        last_failure=None,
        last_cycle_at=agent.last_cycle_at,
        workflow_id=workflow_id(tx.tenant_id, agent_id),
    )
    if pending.live or pending.backfill:
        runtime.mode = "live_priority" if pending.live else "background_catchup"
    if agent.failure_reason and agent.failed_at:
        runtime.last_failure = Failure(reason=agent.failure_reason, at=agent.failed_at)
    return runtime
