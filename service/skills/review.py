"""The queue of changes, as a reviewer sees and decides it."""

from dataclasses import replace

from afterwit.learning.excerpt import clip
from afterwit.learning.run import redact_optional
from afterwit.models import (
    Changeset,
    ChangeStatus,
    Proposal,
    ProposalEvidence,
    ProposedSkill,
    Reviewed,
    ReviewIn,
    SkillOp,
)
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.service.notices import notify
from afterwit.service.skills import changes
from afterwit.service.skills.ops import apply_ops
from afterwit.service.skills.versions import diff
from afterwit.store import changesets, episodes, scopes, skill_versions
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.records import Op
from afterwit.store.scopes import ScopeKey

_EVIDENCE_SHOWN = 20


def list_changesets(
    core: Core,
    caller: Caller,
    *,
    status: ChangeStatus | None,
    agent_id: str | None,
    limit: int,
    after: str | None,
) -> list[Changeset]:
    with core.database.autocommit(caller.tenant_id) as tx:
        found = changesets.page(tx, status=status, agent_id=agent_id, limit=limit, after=after)
    return [Changeset(**vars(each) | {"ops": _ops(each)}) for each in found]


def read_proposal(core: Core, caller: Caller, changeset_id: str) -> Proposal:
    with core.database.autocommit(caller.tenant_id) as tx:
        changeset = _found(tx, changeset_id)
        runs = (episodes.get(tx, episode_id) for episode_id in changeset.episode_ids[:_EVIDENCE_SHOWN])
        return Proposal(
            **vars(changeset),
            changeset_id=changeset.id,
            approve_url=f"/v1/changesets/{changeset.id}/review",
            skills=[_proposed(tx, changeset)],
            evidence=[_evidence(episode) for episode in runs if episode],
        )


def review(core: Core, caller: Caller, changeset_id: str, request: ReviewIn) -> Reviewed:
    with core.database.transaction(caller.tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(_found(tx, changeset_id).agent_id))
        changeset = _found(tx, changeset_id)  # Again, now that no one else can decide it.
        if changeset.status != ChangeStatus.pending:
            remark = f" {changeset.review_comment}" if changeset.status == ChangeStatus.failed else ""
            raise ConflictError(f"This changeset is `{changeset.status}`, not `pending`.{remark}")
        changeset = replace(changeset, reviewer=caller.actor, review_comment=redact_optional(request.comment))
        if request.approve:
            changeset = changes.approve(core, tx, changeset, revision, skip_canary=request.skip_canary)
        else:
            changeset = changes.reject(tx, changeset)
        notify(core, tx, "changeset.reviewed", changeset.agent_id, changeset.id)
    has_failed = changeset.status == ChangeStatus.failed
    return Reviewed(status=changeset.status, reason=changeset.review_comment if has_failed else None)


def _found(tx: Tx, changeset_id: str) -> StoredChangeset:
    if (changeset := changesets.get(tx, changeset_id)) is None:
        raise NotFoundError("No such changeset. One that waits is replaced when new runs change its text.")
    return changeset


def _proposed(tx: Tx, changeset: StoredChangeset) -> ProposedSkill:
    """One that was applied is shown as the change that it made then; any other, as what it would change now."""
    conflict = None
    if changeset.skill_id and changeset.version:
        skill_id, version = changeset.skill_id, changeset.version - 1
        pair = skill_versions.newest(tx, skill_id, up_to=changeset.version, limit=2)
        documents = {each.version: each.document for each in pair}
        before, after = documents.get(version, ""), documents.get(changeset.version, "")
    else:
        skill = changes.target_of(tx, changeset)
        skill_id, version, before = skill.id, skill.version, skill.document
        try:
            after = apply_ops(skill, changeset.ops).document
        except ConflictError as error:
            after, conflict = before, str(error)
    return ProposedSkill(
        skill=changeset.skill_name,
        skill_id=skill_id if version or changeset.skill_id else None,
        current_version=version,
        current_skill_md=before,
        proposed_skill_md=after,
        diff=diff(before, after, version, version + 1),
        ops=_ops(changeset),
        conflict=conflict,
    )


def _ops(changeset: StoredChangeset) -> list[SkillOp]:
    return [_op(changeset.skill_name, op) for op in changeset.ops]


def _op(skill: str, op: Op) -> SkillOp:
    shown = SkillOp(
        type=op.type, skill=skill, reason=op.reason, description=op.description, merged_into=op.merged_into
    )
    if op.old:
        shown.bullet_id, shown.was = op.old.id, op.old.content
    if rule := op.rule:
        shown.new_id, shown.section, shown.content = rule.id, rule.section, rule.content
        shown.issue, shown.keywords = rule.issue, list(rule.keywords)
    return shown


def _evidence(episode: StoredEpisode) -> ProposalEvidence:
    return ProposalEvidence(
        episode_id=episode.id,
        task=episode.run.task and clip(episode.run.task, 300),
        outcome=episode.run.outcome,
        verification=episode.run.verification,
        feedback_score=episode.feedback.score if episode.feedback else None,
        created_at=episode.created_at,
    )
