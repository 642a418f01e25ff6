"""What a reviewer does to a skill as a whole: pin, archive, restore and delete it."""

from afterwit.models.fields import SHARED_AGENT
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.skills import changes
from afterwit.service.skills.reading import skill_with_id
from afterwit.store import audit, canaries, scopes, skill_removal, skills
from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill


def lock_skill(tx: Tx, skill_id: str) -> tuple[StoredSkill, int]:
    """The skill as it is once no one else can change it, and the revision for what is written."""
    revision = scopes.advance_one(tx, ScopeKey(skill_with_id(tx, skill_id).agent_id))
    return skill_with_id(tx, skill_id), revision


def pin_skill(core: Core, caller: Caller, skill_id: str, pinned: bool) -> None:
    """A pinned skill is served whatever any pack has pruned."""
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = lock_skill(tx, skill_id)
        skills.change(tx, skill_id, revision, pinned=pinned)
        _note(tx, caller, "pinned" if pinned else "unpinned", skill)


def archive_skill(core: Core, caller: Caller, skill_id: str) -> None:
    """It is no longer served, and only a reviewer can bring it back."""
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = lock_skill(tx, skill_id)
        skills.change(tx, skill_id, revision, status="archived", is_retired=True)
        # No run could decide a canary now. The end of one starts the next in line.
        while skill.candidate:
            changes.end_canary(core, tx, skill, revision, "expired", "The skill was archived.")
            skill = skill_with_id(tx, skill_id)
        _note(tx, caller, "archived", skill)


def restore_skill(core: Core, caller: Caller, skill_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = lock_skill(tx, skill_id)
        skills.change(tx, skill_id, revision, status="active", is_retired=False)
        _note(tx, caller, "restored", skill)


def delete_skill(core: Core, caller: Caller, skill_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        revisions = scopes.advance(tx, skill_removal.scopes_affected(tx, skill_with_id(tx, skill_id)))
        skill = skill_with_id(tx, skill_id)
        shared = None if skill.agent_id == SHARED_AGENT else skills.owned(tx, SHARED_AGENT, skill.name)
        skill_removal.remove(tx, skill, revisions, heir_id=shared.id if shared else None)
        if skill.candidate:
            canaries.wake(tx, skill.agent_id, skill.candidate.canary_id)
        _note(tx, caller, "deleted", skill)


def _note(tx: Tx, caller: Caller, deed: str, skill: StoredSkill) -> None:
    audit.note(tx, caller.actor, f"skill.{deed}", skill.id, agent_id=skill.agent_id, version=skill.version)
