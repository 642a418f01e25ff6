from typing import Annotated

from fastapi import Form, Response

from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Confined
from afterwit.models import RecallRequest, Scope
from afterwit.models.fields import Text
from afterwit.retrieval.instructions import estimate_tokens
from afterwit.service.recall import preview

router = page_router()


@router.get("/recall")
async def ask_for_task(visit: Confined) -> Response:
    return visit.page("recall", task="", user=visit.caller.binding.user_id, served=None)


@router.post("/recall")
async def try_recall(
    visit: Confined, task: Annotated[Text, Form()], user: Annotated[str | None, Form()] = None
) -> Response:
    """It changes nothing, but is posted, so that the task stays out of the logs of proxies."""
    scope = visit.caller.binding.scope(Scope(agent_id=visit.agent_id, user_id=user))
    served = await visit.run(preview, RecallRequest(scope=scope, query=task, explain=True))
    tokens = estimate_tokens(served.instructions)
    return visit.page("recall", task=task, user=scope.user_id, served=served, tokens=tokens)
