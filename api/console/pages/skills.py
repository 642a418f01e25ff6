import asyncio
from typing import Annotated

from fastapi import Form, Query, Response

from afterwit.api.console.paging import LIMIT, Offset, paged, sliced
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Learning, Reviewing
from afterwit.models.fields import ObjectId
from afterwit.models.skills import MAX_VERSION
from afterwit.service.errors import NotFoundError
from afterwit.service.history import runs_with_ids
from afterwit.service.skills import history, reading
from afterwit.store.skills import Status

router = page_router()

Version = Annotated[int | None, Query(ge=1, le=MAX_VERSION)]


@router.get("/skills")
async def list_skills(
    visit: Learning, status: Status | None = None, after: ObjectId | None = None
) -> Response:
    found = await visit.run(reading.list_skills, visit.agent_id, status=status, limit=LIMIT, after=after)
    return visit.page("skills", skills=paged(found, lambda skill: skill.id))


@router.get("/skill")
async def read_skill(
    visit: Learning, skill: ObjectId, version: Version = None, after: Version = None, rules: Offset = 0
) -> Response:
    found, versions, change = await asyncio.gather(
        visit.run(reading.read_skill, visit.agent_id, skill),
        visit.run(history.list_versions, skill, agent_id=visit.agent_id, limit=LIMIT, after=after),
        visit.run(
            history.compare_versions, skill, agent_id=visit.agent_id, from_version=None, to_version=version
        ),
    )
    return visit.page(
        "skill",
        skill=found,
        rules=sliced(found.bullets, rules),
        versions=paged(versions, lambda each: each.version),
        change=change,
    )


@router.get("/rule")
async def read_rule(visit: Learning, skill: ObjectId, rule: ObjectId) -> Response:
    owner = await visit.run(reading.read_skill, visit.agent_id, skill)
    found = next((each for each in owner.bullets if each.id == rule), None)
    if found is None:
        raise NotFoundError("The skill's current version has no such rule.")
    return visit.page("rule", skill=owner, rule=found, runs=await visit.run(runs_with_ids, found.sources))


@router.post("/roll-back-skill")
async def roll_back(
    visit: Reviewing, skill: ObjectId, version: Annotated[int, Form(ge=1, le=MAX_VERSION)]
) -> Response:
    await visit.run(history.roll_back, skill, version)
    return await visit.done("skill-rolled-back")
