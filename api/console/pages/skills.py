import asyncio
from typing import Annotated

from fastapi import Form, Query, Response

from afterwit.api.console.paging import LIMIT, ROWS, Offset, Paged, paged, sliced
from afterwit.api.console.routing import page_router
from afterwit.api.console.visit import Learning, Reviewing
from afterwit.learning.lessons import MAX_SOURCES
from afterwit.models.fields import ObjectId
from afterwit.models.skills import MAX_VERSION
from afterwit.service.provenance import runs_that_taught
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
    visit.turn_to(found.agent_id)
    return visit.page(
        "skill",
        skill=found,
        rules=sliced(found.bullets, rules),
        versions=paged(versions, lambda each: each.version),
        change=change,
        max_sources=MAX_SOURCES,
    )


@router.get("/rule")
async def read_rule(
    visit: Learning, skill: ObjectId, rule: ObjectId, after: ObjectId | None = None
) -> Response:
    owner = await visit.run(reading.read_skill, visit.agent_id, skill)
    visit.turn_to(owner.agent_id)
    found = reading.rule_with_id(owner.bullets, rule)
    runs = Paged(*await visit.run(runs_that_taught, owner.id, rule, limit=ROWS, after=after))
    return visit.page("rule", skill=owner, rule=found, runs=runs)


@router.post("/roll-back-skill")
async def roll_back(
    visit: Reviewing, skill: ObjectId, version: Annotated[int, Form(ge=1, le=MAX_VERSION)]
) -> Response:
    await visit.run(history.roll_back, skill, version)
    return await visit.done("skill-rolled-back")
