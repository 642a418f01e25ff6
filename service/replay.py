from afterwit.models.curation import Replayed, ReplayIn
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import audit, backfill


def replay(core: Core, caller: Caller, agent_id: str, request: ReplayIn) -> Replayed:
    """A backfill of one page: the agent's newest runs."""
    with core.database.transaction(caller.tenant_id) as tx:
        ids = backfill.newest(tx, agent_id, request.limit)
        backfill.learn_again(tx, ids, learned_before=backfill.now(tx))
        audit.note(tx, caller.actor, "agent.replay", agent_id, episodes=len(ids))
    return Replayed(episodes=len(ids))
