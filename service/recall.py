from dataclasses import replace
from datetime import UTC, datetime

from afterwit.learning.redaction import redact
from afterwit.learning.skill_document import parse
from afterwit.models import BulletRef, MemoryRef, RecallRequest, RecallResponse, SkillRef
from afterwit.retrieval.instructions import render
from afterwit.retrieval.scorer import Match, Query
from afterwit.retrieval.selection import Selection, select
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import recalls, skills
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Served
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill

DEFAULT_SKILLS = 3
DEFAULT_MEMORIES = 8


def recall(core: Core, caller: Caller, request: RecallRequest) -> RecallResponse:
    text = redact(request.query)
    found = find(core, caller, request, text)
    served = Served(
        skills={match.item.id: [rule.id for rule in match.item.rules] for match in found.skills},
        listed=[match.item.id for match in found.listed],
        memories=[match.item.id for match in found.memories],
        topic=found.topic_id,
    )
    recall_id = new_id("rec")
    with core.database.autocommit(caller.tenant_id) as tx:
        recalls.log(tx, recall_id, ScopeKey.of(request.scope.agent_id, request.scope.user_id), text, served)
    return RecallResponse(
        recall_id=recall_id,
        instructions=render(found),
        skills=[_skill_ref(match, with_rules=True) for match in found.skills],
        skill_index=[_skill_ref(match, with_rules=False) for match in found.listed],
        memories=[_memory_ref(match) for match in found.memories],
        profile=found.profile,
    )


def find(core: Core, caller: Caller, request: RecallRequest, redacted_query: str) -> Selection:
    """What a recall would serve. Finding it counts as no use of it."""
    query = Query.of(redacted_query, core.embedder)
    with core.database.autocommit(caller.tenant_id) as tx:
        with core.indexes.visible_from(
            tx, ScopeKey.of(request.scope.agent_id, request.scope.user_id)
        ) as indexes:
            found = select(
                query,
                indexes,
                moment=request.as_of or datetime.now(UTC),
                max_skills=DEFAULT_SKILLS if request.max_skills is None else request.max_skills,
                max_memories=DEFAULT_MEMORIES if request.max_memories is None else request.max_memories,
            )
        return replace(
            found,
            skills=[_as_of(tx, match, request.as_of) for match in found.skills],
            listed=[_as_of(tx, match, request.as_of) for match in found.listed],
            profile=found.profile if request.include_profile and request.max_memories != 0 else None,
        )


def _as_of(tx: Tx, match: Match[StoredSkill], moment: datetime | None) -> Match[StoredSkill]:
    if moment is None or match.item.updated_at <= moment:
        return match
    version, document, rules = skills.version_at(tx, match.item.id, moment)
    then = replace(
        match.item, version=version, document=document, rules=rules, description=parse(document).description
    )
    return replace(match, item=then)


def _skill_ref(match: Match[StoredSkill], *, with_rules: bool) -> SkillRef:
    skill = match.item
    return SkillRef(
        id=skill.id,
        name=skill.name,
        description=skill.description,
        version=skill.version,
        score=round(match.score, 4),
        bullets=[BulletRef(id=r.id, section=r.section, content=r.content) for r in skill.rules]
        if with_rules
        else None,
    )


def _memory_ref(match: Match[StoredMemory]) -> MemoryRef:
    memory = match.item
    return MemoryRef(
        id=memory.id,
        kind=memory.kind,
        content=memory.content,
        score=round(match.score, 4),
        valid_from=memory.valid_from,
    )
