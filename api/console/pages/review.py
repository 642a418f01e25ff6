from typing import Annotated, Literal

from fastapi import Form, Response

from afterwit.api.console.paging import LIMIT, paged
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Reviewing
from afterwit.models import ChangeStatus, ReviewIn
from afterwit.models.fields import ObjectId
from afterwit.service.skills import review

router = page_router()


@router.get("/review")
async def list_changesets(
    visit: Reviewing,
    status: ChangeStatus | Literal["all"] = ChangeStatus.pending,
    after: ObjectId | None = None,
) -> Response:
    wanted = status if isinstance(status, ChangeStatus) else None
    found = await visit.run(
        review.list_changesets, status=wanted, agent_id=visit.chosen_agent, limit=LIMIT, after=after
    )
    return visit.page("review", changesets=paged(found, lambda each: each.id), status=status)


@router.get("/changeset")
async def read_changeset(visit: Reviewing, changeset: ObjectId) -> Response:
    return visit.page("changeset", proposal=await visit.run(review.read_proposal, changeset))


@router.post("/decide")
async def decide(
    visit: Reviewing,
    changeset: ObjectId,
    approve: Annotated[bool, Form()],
    comment: Annotated[str | None, Form()] = None,
    skip_canary: Annotated[bool, Form()] = False,
) -> Response:
    decision = ReviewIn(approve=approve, comment=comment, skip_canary=skip_canary)
    reviewed = await visit.run(review.review, changeset, decision)
    return await visit.done(f"change-{reviewed.status}")
