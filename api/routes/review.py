from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from afterwit.api.dependencies import GatewayDep, Page, Reviewer
from afterwit.models import Changeset, ChangeStatus, Proposal, Reviewed, ReviewIn
from afterwit.models.fields import ObjectId, SkillOwner
from afterwit.service.skills import review

router = APIRouter(prefix="/v1", tags=["review"])


class ChangesetFilter(Page):
    status: ChangeStatus | Literal[""] = Field(default=ChangeStatus.pending, description="Empty for all.")
    agent_id: SkillOwner | None = None
    limit: int = Field(default=100, ge=1, le=500)


@router.get("/changesets")
async def list_changesets(
    wanted: Annotated[ChangesetFilter, Query()], caller: Reviewer, gateway: GatewayDep
) -> list[Changeset]:
    """List changes to skills, newest first; by default, those that await review."""
    filters = wanted.model_dump(exclude={"status"})
    return await gateway.run(review.list_changesets, caller, status=wanted.status or None, **filters)


@router.get("/changesets/{changeset_id}/proposal")
async def read_proposal(changeset_id: ObjectId, caller: Reviewer, gateway: GatewayDep) -> Proposal:
    """See a change as a diff, with its risk, its safety findings and the runs behind it."""
    return await gateway.run(review.read_proposal, caller, changeset_id)


@router.post("/changesets/{changeset_id}/review")
async def review_changeset(
    changeset_id: ObjectId, decision: ReviewIn, caller: Reviewer, gateway: GatewayDep
) -> Reviewed:
    """Approve or reject a pending change. A risky one to a much used skill then runs as a canary."""
    return await gateway.run(review.review, caller, changeset_id, decision)
