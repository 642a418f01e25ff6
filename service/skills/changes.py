"""The life of a changeset. Every change to a skill passes here, under the lock of its agent's scope.

pending ─▶ rejected
   └─▶ (approved ─▶) (canary ─▶) applied, or rejected by the canary, or failed on a conflict
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from afterwit.learning.safety import call_for_review
from afterwit.models import ChangeSource, ChangeStatus, OpType, Risk
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError
from afterwit.service.notices import notify
from afterwit.service.skills.ops import apply_ops, findings_of, key_of, ops_between, risk_of
from afterwit.service.skills.versions import LEARNING, blank_skill, save_version
from afterwit.store import (
    agents,
    audit,
    canaries,
    changesets,
    evidence,
    skill_versions,
    skills,
    topics,
)
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.records import Candidate, Op
from afterwit.store.skills import StoredSkill

CANARY_MIN_USES = 20
"""With fewer labelled runs than this behind it, a skill is too little used for a canary to decide anything."""
_MOST_REJECTIONS = 2


def submit(core: Core, tx: Tx, draft: StoredChangeset, revision: int) -> StoredChangeset | None:
    """Applies, tries or queues what learning proposes. None if all of it is already open or was rejected."""
    ops, rejected_before = unsettled(tx, draft)
    if all(op.type == OpType.create_skill for op in ops):
        return None
    changeset = assessed(replace(draft, ops=ops, rejected_before=rejected_before))
    if not needs_review(core, tx, changeset):
        return approve(core, tx, changeset, revision)
    notify(core, tx, "changeset.proposed", changeset.agent_id, changeset.id)
    return _move(tx, changeset, ChangeStatus.pending)


def assessed(changeset: StoredChangeset) -> StoredChangeset:
    return replace(changeset, risk=risk_of(changeset.ops), safety_findings=findings_of(changeset.ops))


def unsettled(tx: Tx, draft: StoredChangeset) -> tuple[tuple[Op, ...], str | None]:
    """The draft's edits that no open or rejected changeset already has.

    An edit that was rejected once comes back if new runs support it. The id of that rejection is then given too.
    """
    statuses = (*changesets.OPEN, ChangeStatus.rejected)
    earlier = changesets.of_skill(tx, draft.agent_id, draft.skill_name, statuses)
    keys = {each.id: set(map(key_of, each.ops)) for each in earlier if each.id != draft.id}
    ops, rejected_before = [], None
    for op in draft.ops:
        same = [
            each for each in earlier if key_of(op) in keys.get(each.id, ()) and op.type != OpType.create_skill
        ]
        runs = set(op.rule.sources if op.rule and op.rule.sources else draft.episode_ids)
        if len(same) < _MOST_REJECTIONS and all(
            each.status == ChangeStatus.rejected and runs - set(each.episode_ids) for each in same
        ):
            ops.append(op)
            rejected_before = same[-1].id if same else rejected_before
    return tuple(ops), rejected_before


def needs_review(core: Core, tx: Tx, changeset: StoredChangeset) -> bool:
    if call_for_review(changeset.safety_findings) or changeset.rejected_before or changeset.risk == Risk.high:
        return True
    if core.policy.reviews_everything(tx, changeset.agent_id):
        return True
    # What a person wrote is changed only by a person, or by a canary.
    return any(op.old and not op.old.pattern for op in changeset.ops) and not _is_for_canary(tx, changeset)


def approve(
    core: Core, tx: Tx, changeset: StoredChangeset, revision: int, *, skip_canary: bool = False
) -> StoredChangeset:
    if skip_canary or not _is_for_canary(tx, changeset):
        return apply(core, tx, changeset, revision)
    skill = target_of(tx, changeset)
    if skill.candidate:
        return _move(tx, changeset, ChangeStatus.approved)
    try:
        tried = apply_ops(skill, changeset.ops)
    except ConflictError as conflict:
        return _fail(tx, changeset, conflict)
    changeset = _move(tx, changeset, ChangeStatus.canary, skill_id=skill.id)
    canary_id = canaries.start(tx, skill.agent_id, skill.id, changeset.id)
    skills.change(tx, skill.id, revision, candidate=_candidate(canary_id, tried))
    canaries.wake(tx, skill.agent_id, canary_id)
    return changeset


def reject(tx: Tx, changeset: StoredChangeset) -> StoredChangeset:
    return _move(tx, changeset, ChangeStatus.rejected)


def apply(core: Core, tx: Tx, changeset: StoredChangeset, revision: int) -> StoredChangeset:
    before = target_of(tx, changeset)
    try:
        after = apply_ops(before, changeset.ops)
    except ConflictError as conflict:
        return _fail(tx, changeset, conflict)
    if before.agent_id != changeset.agent_id:
        # What one agent learns about a skill of the whole tenant makes an override for that agent.
        own = blank_skill(changeset.agent_id, before.name)
        after = replace(after, id=own.id, agent_id=own.agent_id, candidate=None, created_at=own.created_at)
        after = replace(after, updated_at=own.created_at)
    if not before.is_retired:
        after = replace(after, status="active" if after.rules else "archived")
    applied = _save(core, tx, before, after, revision, changeset)
    if after.id != before.id:
        for base in skill_versions.newest(tx, before.id, up_to=before.version, limit=1):
            skill_versions.inherit(tx, after.id, replace(base, created_at=after.created_at))
    if changeset.topic_id:
        topics.change(tx, changeset.topic_id, skill_id=after.id, revision=revision)
    return applied


def record_rewrite(
    core: Core,
    tx: Tx,
    before: StoredSkill,
    after: StoredSkill,
    revision: int,
    source: ChangeSource,
    actor: str,
    *,
    version_source: str | None = None,
) -> str:
    """Stores a version that a reviewer gave whole, and gives its changeset's id."""
    ops = ops_between(before.rules, after.rules)
    if after.description != before.description:
        op_type = OpType.set_description if before.version else OpType.create_skill
        ops.insert(0, Op(op_type, description=after.description))
    changeset = StoredChangeset(
        after.agent_id,
        after.name,
        tuple(ops),
        source,
        version_source or "Written by a reviewer.",
        reviewer=actor,
    )
    after = replace(after, status="active", is_retired=False)
    notify(core, tx, "changeset.reviewed", changeset.agent_id, changeset.id)
    return _save(core, tx, before, after, revision, assessed(changeset), version_source).id


def end_canary(
    core: Core, tx: Tx, skill: StoredSkill, revision: int, status: canaries.Status, reason: str
) -> None:
    """Applies or drops the change on trial, if there is one, and lets the next in line have its turn."""
    if skill.candidate is None:
        return
    canaries.end(tx, skill.candidate.canary_id, status, reason)
    skills.change(tx, skill.id, revision, candidate=None)
    for tried in _with_status(tx, skill, ChangeStatus.canary):
        if status == "promoted":
            apply(core, tx, tried, revision)
        else:
            reject(tx, replace(tried, review_comment=reason))
    for waiting in _with_status(tx, skill, ChangeStatus.approved):
        approve(core, tx, waiting, revision)


def target_of(tx: Tx, changeset: StoredChangeset) -> StoredSkill:
    """The skill that the agent knows by that name, or a blank one."""
    known = skills.named(tx, changeset.agent_id, [changeset.skill_name])
    blank = replace(blank_skill(changeset.agent_id, changeset.skill_name), topic_id=changeset.topic_id)
    return known[0] if known else blank


def _is_for_canary(tx: Tx, changeset: StoredChangeset) -> bool:
    # A model's opinion never applies an edit, however long the canary then takes.
    is_opinion = changeset.source == ChangeSource.evolution
    # A merge leaves both arms saying the same, so no canary would ever promote it.
    is_harmless = changeset.risk == Risk.low or all(op.merged_into for op in changeset.ops)
    if is_harmless and not is_opinion:
        return False
    skill = skills.owned(tx, changeset.agent_id, changeset.skill_name)
    if skill is None:
        return False
    return is_opinion or evidence.tally(tx, [skill.id])[skill.id].labelled >= CANARY_MIN_USES


def _save(
    core: Core,
    tx: Tx,
    before: StoredSkill,
    after: StoredSkill,
    revision: int,
    changeset: StoredChangeset,
    version_source: str | None = None,
) -> StoredChangeset:
    if changeset.source != ChangeSource.reflection:
        after = replace(after, dismissed=_dismissed(before, after))
    applied = _move(tx, changeset, ChangeStatus.applied, skill_id=after.id, version=after.version)
    save_version(core, tx, after, revision, applied, version_source)
    if changeset.source not in (ChangeSource.api, ChangeSource.imported):
        agents.ask_for_pack(tx, after.agent_id)
    if after.candidate:
        _carry_canary_over(core, tx, after, after.candidate.canary_id, revision)
    return applied


def _dismissed(before: StoredSkill, after: StoredSkill) -> Sequence[str]:
    """Learned rules that were taken out by another hand, and that learning must not put back."""
    kept = {rule.id for rule in after.rules}
    gone = (rule.id for rule in before.rules if rule.pattern)
    return [rule_id for rule_id in dict.fromkeys((*before.dismissed, *gone)) if rule_id not in kept]


def _carry_canary_over(core: Core, tx: Tx, skill: StoredSkill, canary_id: str, revision: int) -> None:
    """Both arms get the new version, so they still differ only by the change on trial."""
    for tried in _with_status(tx, skill, ChangeStatus.canary):
        try:
            skills.change(
                tx, skill.id, revision, candidate=_candidate(canary_id, apply_ops(skill, tried.ops))
            )
        except ConflictError as conflict:
            _fail(tx, tried, conflict)
            end_canary(core, tx, skill, revision, "expired", str(conflict))


def _candidate(canary_id: str, tried: StoredSkill) -> Candidate:
    return Candidate(canary_id, tried.description, tried.document, tried.rules, tried.passages)


def _with_status(tx: Tx, skill: StoredSkill, status: ChangeStatus) -> list[StoredChangeset]:
    return changesets.of_skill(tx, skill.agent_id, skill.name, [status])


def _fail(tx: Tx, changeset: StoredChangeset, conflict: ConflictError) -> StoredChangeset:
    return _move(tx, changeset, ChangeStatus.failed, review_comment=str(conflict))


def _move(tx: Tx, changeset: StoredChangeset, status: ChangeStatus, **details: Any) -> StoredChangeset:
    # Once it is approved, what becomes of it is decided by a canary, and not by its reviewer.
    actor = (changeset.reviewer or LEARNING) if changeset.status == ChangeStatus.pending else "canary"
    moved = replace(changeset, status=status, **details)
    about = {"agent_id": moved.agent_id, "skill_id": moved.skill_id, "source": moved.source}
    audit.note(tx, actor, f"changeset.{status}", moved.id, **about)
    return changesets.put(tx, moved)
