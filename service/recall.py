from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from afterwit.learning.redaction import redact
from afterwit.learning.skill_document import outline, parse
from afterwit.models import BulletRef, Explanation, MemoryRef, RecallRequest, RecallResponse, SkillRef
from afterwit.retrieval.budget import DEFAULT_TOKENS, within_budget
from afterwit.retrieval.query import Query
from afterwit.retrieval.selection import Selector
from afterwit.retrieval.shown import Selection, ShownMemory, ShownRule, ShownSkill
from afterwit.service.access import Caller
from afterwit.service.arms import Arms, Serving
from afterwit.service.core import Core
from afterwit.store import exposures, recalls, skills
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.records import Served
from afterwit.store.scopes import ScopeKey

DEFAULT_SKILLS = 3
DEFAULT_MEMORIES = 8
_CLOCK_SKEW = timedelta(seconds=2)
"""What another replica has just written may be dated slightly ahead of this one's clock."""


def recall(core: Core, caller: Caller, request: RecallRequest) -> RecallResponse:
    text = redact(request.query)
    recall_id = new_id("rec")
    arms = Arms(core, caller.tenant_id, request, recall_id)
    query = Query.of(text, core.hurried.embedder, request.as_of)
    serving = arms.serve(_find(core, caller, request, query), _budget(request))
    found, scope = serving.found, ScopeKey.of(request.scope.agent_id, request.scope.user_id)
    with core.database.autocommit(caller.tenant_id) as tx:
        recalls.log(
            tx,
            recall_id,
            scope,
            text if core.policy.capture_mode == "full" else query.searchable,
            _served(found),
            versions=_versions(found),
            is_held_out=serving.is_held_out,
        )
        exposures.add(tx, recall_id, scope.agent_id, serving.exposures)
    return _response(recall_id, serving, request.explain)


def preview(core: Core, caller: Caller, request: RecallRequest) -> RecallResponse:
    """What a recall would answer outside any trial. It is not logged, and so has no id."""
    found = find(core, caller, request, redact(request.query))
    return _response("", Serving(*within_budget(found, _budget(request))), request.explain)


def find(core: Core, caller: Caller, request: RecallRequest, redacted_query: str) -> Selection:
    """What a recall would serve. Finding it counts as no use of it."""
    return _find(core, caller, request, Query.of(redacted_query, core.hurried.embedder, request.as_of))


def _find(core: Core, caller: Caller, request: RecallRequest, query: Query) -> Selection:
    if core.indexes.has_topics(caller.tenant_id, request.scope.agent_id):
        query = query.with_kind()
    moment = request.as_of or datetime.now(UTC) + _CLOCK_SKEW
    with core.database.autocommit(caller.tenant_id) as tx:
        scope = ScopeKey.of(request.scope.agent_id, request.scope.user_id)
        with core.indexes.visible_from(tx, scope, query.searchable) as indexes:
            found = Selector(query, indexes, moment, with_pack=not request.as_of).select(
                DEFAULT_SKILLS if request.max_skills is None else request.max_skills,
                DEFAULT_MEMORIES if request.max_memories is None else request.max_memories,
            )
        if any(index.is_partial for index in indexes):
            found = replace(found, is_degraded=True)
        if request.as_of:
            found = replace(
                found,
                skills=[_as_of(tx, shown, request.as_of) for shown in found.skills],
                listed=[replace(_as_of(tx, shown, request.as_of), rules=()) for shown in found.listed],
            )
    if (least := request.min_score) is not None:
        found = replace(
            found,
            skills=[shown for shown in found.skills if round(shown.score, 4) >= least],
            listed=[shown for shown in found.listed if round(shown.score, 4) >= least],
            memories=[shown for shown in found.memories if round(shown.score, 4) >= least],
        )
    return found if request.include_profile and request.max_memories != 0 else replace(found, profile=None)


def _budget(request: RecallRequest) -> int:
    return DEFAULT_TOKENS if request.max_tokens is None else request.max_tokens


def _response(recall_id: str, serving: Serving, explain: bool) -> RecallResponse:
    found = serving.found
    return RecallResponse(
        recall_id=recall_id,
        instructions=serving.instructions,
        skills=[_skill_ref(shown, explain, with_rules=True) for shown in found.skills],
        skill_index=[
            _skill_ref(shown, explain, with_rules=False)
            for shown in (*found.skills_left_out, *found.listed, *found.listed_left_out)
        ],
        memories=[_memory_ref(shown, explain) for shown in found.memories],
        profile=found.profile,
        holdout=serving.is_held_out,
        degraded=found.is_degraded,
    )


def _as_of(tx: Tx, shown: ShownSkill, moment: datetime) -> ShownSkill:
    if shown.skill.updated_at <= moment:
        return shown
    version, text, rules = skills.version_at(tx, shown.id, moment)
    document = parse(text, [rule.rule for rule in rules])
    return replace(
        shown,
        skill=replace(shown.skill, version=version, description=document.description),
        rules=[ShownRule(shown.id, *pair) for pair in zip(rules, outline(document), strict=True)],
    )


def _served(found: Selection) -> Served:
    """Credit goes to stored blocks, so a merged one is logged as its parents."""
    rule_ids: dict[str, list[str]] = {shown.skill.id: [] for shown in found.skills}
    for shown in found.skills:
        for each in shown.rules:
            rule_ids.setdefault(each.skill_id, []).append(each.rule.id)
    memory_ids = [memory.id for shown in found.memories for memory in shown.memories]
    return Served(
        rule_ids,
        [shown.skill.id for shown in (*found.skills_left_out, *found.listed)],
        memory_ids,
        found.topic_id,
    )


def _versions(found: Selection) -> dict[str, int]:
    named = (*found.skills, *found.skills_left_out, *found.listed)
    return {skill.id: skill.version for shown in named for skill in (*shown.blocks, shown.skill)}


def _skill_ref(shown: ShownSkill, explain: bool, *, with_rules: bool) -> SkillRef:
    rules = (each.rule for each in shown.rules)
    return SkillRef(
        id=shown.id,
        name=shown.skill.name,
        description=shown.skill.description,
        version=shown.skill.version,
        score=round(shown.score, 4),
        arm=shown.arm if with_rules else None,
        bullets=[BulletRef(id=r.id, section=r.section, content=r.content) for r in rules]
        if with_rules
        else None,
        partial=with_rules and bool(shown.left_out),
        explain=_explanation(shown.parts, (rule.sources for rule in shown.skill.rules)) if explain else None,
    )


def _memory_ref(shown: ShownMemory, explain: bool) -> MemoryRef:
    sources = (
        [m.provenance.path] if m.provenance and m.provenance.path else m.sources for m in shown.memories
    )
    return MemoryRef(
        id=shown.id,
        kind=shown.memories[0].kind,
        content=shown.content,
        score=round(shown.score, 4),
        valid_from=shown.memories[0].valid_from,
        explain=_explanation(shown.parts, sources) if explain else None,
    )


def _explanation(parts: Mapping[str, float], sources: Iterable[Sequence[str]]) -> Explanation:
    return Explanation(
        parts={name: round(amount, 4) for name, amount in parts.items() if amount},
        sources=list(dict.fromkeys(source for each in sources for source in each)),
    )
