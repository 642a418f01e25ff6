"""The last step of a cycle: build a candidate, and make it the active pack if it is no worse."""

from dataclasses import dataclass

from afterwit.learning.packs.files import BuiltPack, fast_boot
from afterwit.models import OpCounts
from afterwit.retrieval.embedder import Embedder
from afterwit.service.core import Core
from afterwit.service.packs.building import SAME_ROUTER, UNCHANGED, Inputs, build
from afterwit.service.packs.inputs import read_inputs
from afterwit.store import agents, packs, scopes
from afterwit.store.database import Tx
from afterwit.store.packs import StoredPack
from afterwit.store.scopes import ScopeKey


@dataclass(frozen=True)
class Grant:
    """Permission to build one pack, with at most these structural ops."""

    tenant_id: str
    agent_id: str
    cycle_key: str
    """A grant is spent once: a retry with the same key gets the first result."""
    ops: OpCounts


@dataclass(frozen=True)
class Materialized:
    reason: str
    applied: OpCounts
    pack_id: str | None = None
    is_promoted: bool = False

    @classmethod
    def of(cls, pack: StoredPack) -> "Materialized":
        return cls(pack.reason, pack.manifest.structural_ops, pack.manifest.pack_id, pack.was_promoted)


def active_pack(core: Core, tx: Tx, agent_id: str) -> BuiltPack:
    pack_id = scopes.active_pack_id(tx, agent_id)
    return (packs.load(tx, agent_id, pack_id) if pack_id else None) or fast_boot(
        agent_id, core.embedder.model
    )


def materialize(core: Core, grant: Grant, embedder: Embedder) -> Materialized:
    agent_id = grant.agent_id
    with core.database.autocommit(grant.tenant_id) as tx:
        if earlier := packs.of_cycle(tx, agent_id, grant.cycle_key):
            return Materialized.of(earlier)
        # Read first: whatever is asked for after this may have changed the inputs, and gets a cycle of its own.
        agent = agents.get(tx, agent_id)
        parent_id, active = scopes.active_pack_id(tx, agent_id), active_pack(core, tx, agent_id)
        purged_at = scopes.purged_at(tx, ScopeKey(agent_id))
        inputs = read_inputs(core, tx, active, embedder)
        is_reviewed = core.policy.reviews_everything(tx, agent_id)
    candidate = build(
        inputs,
        active,
        embedder,
        grants=grant.ops,
        vetoed=agent.vetoed_ops,
        last_trained_at=agent.last_trained_at,
        may_withhold=not is_reviewed,
    )
    with core.database.transaction(grant.tenant_id) as tx:
        if candidate is None:
            agents.answer_for_pack(tx, agent_id, agent.packs_asked)
            return Materialized(UNCHANGED, OpCounts())
        scopes.advance_one(tx, ScopeKey(agent_id))
        if earlier := packs.of_cycle(tx, agent_id, grant.cycle_key):
            return Materialized.of(earlier)
        if scopes.active_pack_id(tx, agent_id) != parent_id:
            return Materialized("An operator changed the active pack meanwhile.", OpCounts())
        if purged_at and scopes.purged_at(tx, ScopeKey(agent_id)) != purged_at:
            return Materialized("Some of what it was built from was erased meanwhile.", OpCounts())
        if not candidate.is_promoted:
            cycle_key = None if candidate.fallback else grant.cycle_key
            stored = packs.put(tx, candidate.pack, False, candidate.reason, cycle_key=cycle_key)
        if successor := candidate.successor:
            reason = candidate.reason if candidate.is_promoted else SAME_ROUTER
            stored = packs.put(tx, successor, True, reason, cycle_key=grant.cycle_key)
            scopes.set_active_pack(tx, agent_id, successor.manifest.pack_id)
            if _leaves_suppressions(successor, inputs):
                agents.ask_for_pack(tx, agent_id)
        packs.drop_old(tx, agent_id, but=scopes.active_pack_id(tx, agent_id))
        trained_at = inputs.events[-1].at if candidate.was_trained else None
        agents.answer_for_pack(tx, agent_id, agent.packs_asked, trained_at=trained_at)
    return Materialized.of(stored)


def _leaves_suppressions(pack: BuiltPack, inputs: Inputs) -> bool:
    """Whether the cap held back an operator's order, which must not then wait for the next run to come."""
    pruned = pack.structure.pruned
    waiting = (b for b in inputs.blocks if b.suppressed and not b.protected and b.id not in pruned)
    return pack.manifest.structural_ops.prune > 0 and any(waiting)
