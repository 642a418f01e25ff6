"""What an operator does with packs: read, compare, roll back, activate and export."""

from collections.abc import Mapping

from afterwit.learning.packs.files import ROUTER, BuiltPack, DamagedPackError, fast_boot, read
from afterwit.models import BlockRecord, LabelEvent, Pack, PackDiff, PackFiles
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, ConflictError, NotFoundError
from afterwit.service.packs.inputs import read_inputs
from afterwit.service.packs.materializing import active_pack
from afterwit.store import agents, packs, recalls, scopes
from afterwit.store.database import Tx
from afterwit.store.packs import StoredPack
from afterwit.store.scopes import ScopeKey

_FAST_BOOT = "Every agent starts with this pack."


def list_packs(core: Core, caller: Caller, agent_id: str) -> list[Pack]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _listing(core, tx, agent_id)


def read_pack(core: Core, caller: Caller, agent_id: str, pack_id: str) -> Pack:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _described(core, tx, agent_id, _load(core, tx, agent_id, pack_id).manifest.pack_id)


def pack_files(core: Core, caller: Caller, agent_id: str, pack_id: str) -> PackFiles:
    with core.database.autocommit(caller.tenant_id) as tx:
        return PackFiles(files=dict(_load(core, tx, agent_id, pack_id).files))


def diff_packs(core: Core, caller: Caller, agent_id: str, old_id: str, new_id: str) -> PackDiff:
    with core.database.autocommit(caller.tenant_id) as tx:
        old, new = _load(core, tx, agent_id, old_id), _load(core, tx, agent_id, new_id)
    before, after = ({node.id: node.digest for node in pack.structure.graph.nodes} for pack in (old, new))
    return PackDiff(
        blocks_added=sorted(after.keys() - before.keys()),
        blocks_removed=sorted(before.keys() - after.keys()),
        blocks_changed=sorted(key for key in before.keys() & after.keys() if before[key] != after[key]),
        ops_added=[op for op in new.manifest.ops if op not in old.manifest.ops],
        ops_removed=[op for op in old.manifest.ops if op not in new.manifest.ops],
        router_changed=old.manifest.checksums[ROUTER] != new.manifest.checksums[ROUTER],
    )


def roll_back(core: Core, caller: Caller, agent_id: str, pack_id: str | None) -> Pack:
    with core.database.transaction(caller.tenant_id) as tx:
        scopes.advance_one(tx, ScopeKey(agent_id))
        if pack_id is None:
            promoted = [pack for pack in _listing(core, tx, agent_id) if pack.status != "rejected"]
            earlier = promoted[[pack.status for pack in promoted].index("active") + 1 :]
            if not earlier:
                raise ConflictError("There is no earlier pack to roll back to.")
            pack_id = earlier[0].pack_id
        return _activate(core, tx, _load(core, tx, agent_id, pack_id))


def activate_files(core: Core, caller: Caller, agent_id: str, files: Mapping[str, str]) -> Pack:
    try:
        pack = read(files)
    except DamagedPackError as error:
        raise BadRequestError(f"The pack is damaged. {error}.") from None
    if pack.manifest.agent_id != agent_id:
        raise ConflictError(f"The pack was built for the agent {pack.manifest.agent_id[:128]!r}.")
    with core.database.transaction(caller.tenant_id) as tx:
        scopes.advance_one(tx, ScopeKey(agent_id))
        packs.put(tx, pack, True, f"Activated from files by {caller.actor}.", cycle_key=None)
        return _activate(core, tx, pack)


def export_blocks(core: Core, caller: Caller, agent_id: str) -> list[BlockRecord | LabelEvent]:
    """What is not paged: the agent's shared blocks, and its operators' labels."""
    with core.database.autocommit(caller.tenant_id) as tx:
        inputs = read_inputs(core, tx, agent_id, set(), core.embedder)
    return [*inputs.blocks, *(event for event in inputs.events if event.from_operator)]


def export_labels(core: Core, caller: Caller, agent_id: str, after: LabelEvent | None) -> list[LabelEvent]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return recalls.labelled_after(tx, agent_id, after, 1000)


def _activate(core: Core, tx: Tx, pack: BuiltPack) -> Pack:
    """One pointer moves. The ops that this undoes are vetoed, or the next cycle would only apply them again."""
    agent_id, embedder = pack.manifest.agent_id, pack.manifest.model_fingerprints.get("embedder")
    if embedder != core.embedder.model:
        raise ConflictError(f"The pack was built with another embedder than {core.embedder.model}.")
    undone = {op.key for op in active_pack(core, tx, agent_id).manifest.ops}
    vetoed = undone.union(agents.get(tx, agent_id).vetoed_ops) - {op.key for op in pack.manifest.ops}
    agents.set_vetoed_ops(tx, agent_id, sorted(vetoed))
    is_stored = packs.mark_promoted(tx, agent_id, pack.manifest.pack_id)
    scopes.set_active_pack(tx, agent_id, pack.manifest.pack_id if is_stored else None)
    return _described(core, tx, agent_id, pack.manifest.pack_id)


def _load(core: Core, tx: Tx, agent_id: str, pack_id: str) -> BuiltPack:
    if pack_id == "active":
        return active_pack(core, tx, agent_id)
    first = fast_boot(agent_id, core.embedder.model)
    pack = first if pack_id == first.manifest.pack_id else packs.load(tx, agent_id, pack_id)
    if pack is None:
        raise NotFoundError("No such pack.")
    return pack


def _described(core: Core, tx: Tx, agent_id: str, pack_id: str) -> Pack:
    return next(pack for pack in _listing(core, tx, agent_id) if pack.pack_id == pack_id)


def _listing(core: Core, tx: Tx, agent_id: str) -> list[Pack]:
    """Newest first."""
    first = fast_boot(agent_id, core.embedder.model).manifest
    active_id = scopes.active_pack_id(tx, agent_id) or first.pack_id
    stored = [pack for pack in packs.newest(tx, agent_id) if pack.manifest.pack_id != first.pack_id]
    return [
        Pack(
            **dict(pack.manifest),
            status="active"
            if pack.manifest.pack_id == active_id
            else "previous"
            if pack.was_promoted
            else "rejected",
            reason=pack.reason,
            created_at=pack.created_at,
        )
        for pack in (*stored, StoredPack(first, True, _FAST_BOOT, None))
    ]
