"""What an operator does with packs: read, compare, roll back, activate and export."""

from collections.abc import Container, Iterable, Mapping
from itertools import takewhile
from typing import Literal

from afterwit.learning.packs.files import ROUTER, BuiltPack, DamagedPackError, fast_boot, read
from afterwit.models import AppliedOp, BlockRecord, LabelEvent, Pack, PackDiff, PackFiles, WorkspaceRecord
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, ConflictError, NotFoundError
from afterwit.service.packs.inputs import about_only, read_inputs
from afterwit.service.packs.materializing import active_pack
from afterwit.store import agents, audit, packs, recalls, scopes
from afterwit.store.database import Tx
from afterwit.store.packs import StoredPack
from afterwit.store.scopes import ScopeKey

_FAST_BOOT = "Every agent starts with this pack."
_LABELS_A_PAGE = 1000


def list_packs(core: Core, caller: Caller, agent_id: str) -> list[Pack]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _listing(core, tx, agent_id)


def read_pack(core: Core, caller: Caller, agent_id: str, pack_id: str) -> Pack:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _described(core, tx, agent_id, pack_id)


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
    """The packs that it passes over become rejected ones, so that no later rollback lands on them."""
    with core.database.transaction(caller.tenant_id) as tx:
        scopes.advance_one(tx, ScopeKey(agent_id))
        listing = _listing(core, tx, agent_id)
        if pack_id is None:
            promoted = [pack for pack in listing if pack.status != "rejected"]
            earlier = promoted[[pack.status for pack in promoted].index("active") + 1 :]
            if not earlier:
                raise ConflictError("There is no earlier pack to roll back to.")
            pack_id = earlier[0].pack_id
        pack = _load(core, tx, agent_id, pack_id)
        for newer in takewhile(lambda each: each.pack_id != pack.manifest.pack_id, listing):
            packs.overrule(
                tx, agent_id, newer.pack_id, is_promoted=False, remark=f"Rolled back by {caller.actor}."
            )
        packs.overrule(
            tx, agent_id, pack.manifest.pack_id, is_promoted=True, remark=f"Activated by {caller.actor}."
        )
        audit.note(tx, caller.actor, "pack.rolled_back", pack.manifest.pack_id, agent_id=agent_id)
        return _activate(core, tx, pack, undone=active_pack(core, tx, agent_id).manifest.ops)


def activate_files(core: Core, caller: Caller, agent_id: str, files: Mapping[str, str]) -> Pack:
    try:
        pack = read(files)
    except DamagedPackError as error:
        raise BadRequestError(f"The pack is damaged. {error}.") from None
    if pack.manifest.agent_id != agent_id:
        raise ConflictError(f"The pack was built for the agent {pack.manifest.agent_id[:128]!r}.")
    # One name can stand for vectors of several sizes, and the wrong size would fail every recall.
    if pack.vector_sizes and pack.vector_sizes != {core.embedder.embed(["size"]).shape[1]}:
        raise ConflictError(f"The pack's vectors are not of the size that {core.embedder.model} gives.")
    with core.database.transaction(caller.tenant_id) as tx:
        scopes.advance_one(tx, ScopeKey(agent_id))
        active = active_pack(core, tx, agent_id)
        earlier = (
            each.reason for each in _listing(core, tx, agent_id) if each.pack_id == pack.manifest.pack_id
        )
        packs.put(
            tx, pack, True, " ".join((*earlier, f"Activated from files by {caller.actor}.")), cycle_key=None
        )
        packs.drop_old(tx, agent_id, but=pack.manifest.pack_id)
        # A pack from elsewhere may know nothing of an operator's suppressions, so the next cycle restores them.
        undone = [op for op in active.manifest.ops if op.reason != "suppressed"]
        audit.note(tx, caller.actor, "pack.activated", pack.manifest.pack_id, agent_id=agent_id)
        return _activate(core, tx, pack, undone)


def export_blocks(
    core: Core, caller: Caller, agent_id: str
) -> list[WorkspaceRecord | BlockRecord | LabelEvent]:
    """What is not paged: the agent's workspace, its shared blocks, and its operators' labels."""
    with core.database.autocommit(caller.tenant_id) as tx:
        inputs = read_inputs(core, tx, active_pack(core, tx, agent_id), core.embedder)
    workspace = [WorkspaceRecord(snapshot=inputs.workspace)] if inputs.workspace else []
    return [*workspace, *inputs.blocks, *(event for event in inputs.events if event.from_operator)]


def export_labels(
    core: Core, caller: Caller, agent_id: str, shared: Container[str], after: LabelEvent | None
) -> list[LabelEvent]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return about_only(shared, recalls.labelled_after(tx, agent_id, after, _LABELS_A_PAGE))


def _activate(core: Core, tx: Tx, pack: BuiltPack, undone: Iterable[AppliedOp]) -> Pack:
    """One pointer moves. The ops that this undoes are vetoed, or the next cycle would only apply them again."""
    agent_id, pack_id = pack.manifest.agent_id, pack.manifest.pack_id
    if pack.manifest.model_fingerprints.get("embedder") != core.embedder.model:
        raise ConflictError(f"The pack was built with another embedder than {core.embedder.model}.")
    vetoed = {op.key for op in undone}.union(agents.get(tx, agent_id).vetoed_ops)
    agents.set_vetoed_ops(tx, agent_id, sorted(vetoed - {op.key for op in pack.manifest.ops}))
    scopes.set_active_pack(tx, agent_id, pack_id if packs.manifest(tx, agent_id, pack_id) else None)
    return _described(core, tx, agent_id, pack_id)


def _load(core: Core, tx: Tx, agent_id: str, pack_id: str) -> BuiltPack:
    if pack_id == "active":
        return active_pack(core, tx, agent_id)
    first = fast_boot(agent_id, core.embedder.model)
    pack = first if pack_id == first.manifest.pack_id else packs.load(tx, agent_id, pack_id)
    if pack is None:
        raise NotFoundError("No such pack.")
    return pack


def _described(core: Core, tx: Tx, agent_id: str, pack_id: str) -> Pack:
    for pack in _listing(core, tx, agent_id):
        if pack.pack_id == pack_id or pack.status == pack_id == "active":
            return pack
    raise NotFoundError("No such pack.")


def _listing(core: Core, tx: Tx, agent_id: str) -> list[Pack]:
    """Newest first."""
    first = fast_boot(agent_id, core.embedder.model).manifest
    active_id = scopes.active_pack_id(tx, agent_id) or first.pack_id
    stored = [pack for pack in packs.newest(tx, agent_id) if pack.manifest.pack_id != first.pack_id]

    def status(pack: StoredPack) -> Literal["active", "previous", "rejected"]:
        if pack.manifest.pack_id == active_id:
            return "active"
        return "previous" if pack.was_promoted else "rejected"

    return [
        Pack(**dict(pack.manifest), status=status(pack), reason=pack.reason, created_at=pack.created_at)
        for pack in (*stored, StoredPack(first, True, _FAST_BOOT, None))
    ]
