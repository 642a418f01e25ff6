"""The last step of a cycle: build a candidate, and make it the active pack if it is no worse."""

from dataclasses import dataclass

from afterwit.learning.packs.files import BuiltPack, fast_boot
from afterwit.models import OpCounts
from afterwit.retrieval.embedder import Embedder
from afterwit.service.core import Core
from afterwit.service.packs.building import build
from afterwit.service.packs.inputs import read_inputs
from afterwit.store import agents, packs, scopes
from afterwit.store.database import Tx
from afterwit.store.packs import StoredPack
from afterwit.store.scopes import ScopeKey

_PACKS_KEPT = 20


@dataclass(frozen=True)
class Grant:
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
        inputs = read_inputs(
            core, tx, agent_id, {key for op in active.manifest.ops for key in op.blocks}, embedder
        )
    candidate = build(
        inputs,
        active,
        embedder,
        grants=grant.ops,
        vetoed=agent.vetoed_ops,
        last_trained_at=agent.last_trained_at,
    )
    with core.database.transaction(grant.tenant_id) as tx:
        if candidate is None:
            agents.answer_for_pack(tx, agent_id, agent.packs_asked)
            return Materialized("Nothing that a pack holds has changed.", OpCounts())
        scopes.advance_one(tx, ScopeKey(agent_id))
        if earlier := packs.of_cycle(tx, agent_id, grant.cycle_key):
            return Materialized.of(earlier)
        if scopes.active_pack_id(tx, agent_id) != parent_id:
            return Materialized("An operator changed the active pack meanwhile.", OpCounts())
        stored = packs.put(
            tx, candidate.pack, candidate.is_promoted, candidate.reason, cycle_key=grant.cycle_key
        )
        if candidate.is_promoted:
            scopes.set_active_pack(tx, agent_id, stored.manifest.pack_id)
        packs.keep_newest(tx, agent_id, _PACKS_KEPT, also=scopes.active_pack_id(tx, agent_id))
        trained_at = inputs.events[-1].at if candidate.was_trained else None
        agents.answer_for_pack(tx, agent_id, agent.packs_asked, trained_at=trained_at)
    return Materialized.of(stored)
