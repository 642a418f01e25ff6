"""Authoring and reading skills."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from afterwit.learning.labels import success_rate
from afterwit.learning.redaction import secret_kinds
from afterwit.learning.skill_document import (
    Rule,
    SkillDocument,
    SkillDocumentError,
    compose,
    from_body,
    outline,
    rule_id,
)
from afterwit.learning.skill_document.values import LINE_END
from afterwit.learning.words import terms
from afterwit.models import Bullet, BulletIn, Skill, SkillChange, SkillIn
from afterwit.retrieval.embedder import searchable
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, NotFoundError
from afterwit.store import evidence, scopes, skills
from afterwit.store.database import Tx
from afterwit.store.evidence import Tally
from afterwit.store.ids import new_id
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import Status, StoredSkill

_MAX_KEYWORDS = 5


def author_skill(core: Core, caller: Caller, request: SkillIn) -> SkillChange:
    """Replaces the skill's rules. They are kept as written, and unchanged ones keep their ids and evidence."""
    with core.database.transaction(caller.tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(request.agent_id))
        skill = skills.owned(tx, request.agent_id, request.name) or blank_skill(
            request.agent_id, request.name
        )
        document, rules = _write(request, skill, skill.version)
        changeset_id = None
        if (document.text, rules) != (skill.document, skill.rules):
            document, rules = _write(request, skill, skill.version + 1)
            kept = {rule.id for rule in rules}
            dismissed = [rule.id for rule in skill.rules if rule.pattern and rule.id not in kept]
            skill = replace(skill, status="active", topic_id=None, dismissed=[*skill.dismissed, *dismissed])
            skill = next_version(skill, document, rules)
            changeset_id = save_version(core, tx, skill, revision, source="api", actor=caller.actor)
    return SkillChange(
        changeset_id=changeset_id,
        status="applied" if changeset_id else "unchanged",
        skill_id=skill.id,
        version=skill.version,
        warnings=[f"secret:{kind}" for kind in secret_kinds(document.text)],
    )


def pin_skill(core: Core, caller: Caller, skill_id: str, pinned: bool) -> None:
    """A pinned skill is served whatever any pack has pruned."""
    with core.database.transaction(caller.tenant_id) as tx:
        if (skill := skills.get(tx, skill_id)) is None:
            raise NotFoundError("No such skill.")
        skills.change(tx, skill_id, scopes.advance_one(tx, ScopeKey(skill.agent_id)), pinned=pinned)


def blank_skill(agent_id: str, name: str) -> StoredSkill:
    now = datetime.now(UTC)
    return StoredSkill(new_id("skl"), agent_id, name, "", "", (), version=0, created_at=now, updated_at=now)


def next_version(skill: StoredSkill, document: SkillDocument, rules: Sequence[StoredRule]) -> StoredSkill:
    known = {rule.id: rule for rule in rules}
    return replace(
        skill,
        version=skill.version + 1,
        document=document.text,
        description=document.description,
        tags=document.tags,
        passages=tuple(outline(document)),
        rules=tuple(known[rule.id] for rule in document.rules),
        updated_at=datetime.now(UTC) if skill.version else skill.created_at,
    )


def save_version(core: Core, tx: Tx, skill: StoredSkill, revision: int, *, source: str, actor: str) -> str:
    details = (text for rule in skill.rules for text in (rule.content, rule.issue, *rule.keywords))
    # The heading says when to use a skill, so its words count double.
    words = terms(" ".join((skill.heading, skill.heading, *skill.tags, *details)))
    indexed = replace(searchable(core.hurried.embedder, [skill.heading])[0], terms=" ".join(words))
    return skills.put_version(tx, skill, indexed, revision, source=source, actor=actor)


def read_skill(core: Core, caller: Caller, agent_id: str, ref: str) -> Skill:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _describe(tx, [resolve_skill(tx, agent_id, ref)])[0]


def skill_markdown(core: Core, caller: Caller, agent_id: str, ref: str) -> str:
    with core.database.autocommit(caller.tenant_id) as tx:
        return resolve_skill(tx, agent_id, ref).document


def list_skills(
    core: Core, caller: Caller, agent_id: str, *, status: Status | None, limit: int, after: str | None
) -> list[Skill]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _describe(tx, skills.page(tx, agent_id, status=status, limit=limit, after=after))


def resolve_skill(tx: Tx, agent_id: str, ref: str) -> StoredSkill:
    """`ref` is an id or a name; a name cannot hold an underscore."""
    skill = (
        skills.get(tx, ref) if ref.startswith("skl_") else next(iter(skills.named(tx, agent_id, [ref])), None)
    )
    if skill is None:
        raise NotFoundError("No such skill.")
    return skill


def _write(
    request: SkillIn, skill: StoredSkill, version: int
) -> tuple[SkillDocument, tuple[StoredRule, ...]]:
    known = {rule.id: rule for rule in skill.rules}
    try:
        if request.bullets or not request.body:
            known = {rule.id: rule for rule in _from_bullets(request.bullets or [], skill)}
            rules = [rule.rule for rule in known.values()]
            document = compose(skill.name, request.description, rules, version=version, tags=request.tags)
        else:
            rules = [rule.rule for rule in skill.rules]
            document = from_body(
                skill.name, request.description, request.body, version=version, tags=request.tags, known=rules
            )
    except SkillDocumentError as error:
        raise BadRequestError(str(error)) from None
    return document, tuple(_stored(rule, known.get(rule.id)) for rule in document.rules)


def _from_bullets(bullets: Sequence[BulletIn], skill: StoredSkill) -> list[StoredRule]:
    unchanged: defaultdict[str, list[StoredRule]] = defaultdict(list)
    for rule in skill.rules:
        unchanged[rule.content].append(rule)
    rules = []
    for position, bullet in enumerate(bullets):
        content = LINE_END.sub("\n", bullet.content.strip())  # As the document will hold it.
        fresh = StoredRule(rule_id(f"{skill.id} {skill.version} {position}"), bullet.section, content)
        rule = unchanged[content].pop(0) if unchanged[content] else fresh
        keywords = tuple(bullet.keywords[:_MAX_KEYWORDS])
        rules.append(replace(rule, section=bullet.section, issue=bullet.issue, keywords=keywords))
    return rules


def _stored(rule: Rule, known: StoredRule | None) -> StoredRule:
    if known is None:
        return StoredRule(rule.id, rule.section, rule.content)
    return replace(known, section=rule.section, content=rule.content)


def _describe(tx: Tx, found: Sequence[StoredSkill]) -> list[Skill]:
    tallies = evidence.tally(tx, [skill.id for skill in found])
    return [
        Skill(
            **{name: getattr(skill, name) for name in Skill.model_fields.keys() & skill.__dataclass_fields__},
            uses=(tally := tallies[skill.id]).uses,
            success_rate=success_rate(tally.total_reward, tally.labelled),
            bullets=[_bullet(rule, tally) for rule in skill.rules],
        )
        for skill in found
    ]


def _bullet(rule: StoredRule, tally: Tally) -> Bullet:
    return Bullet(
        id=rule.id,
        section=rule.section,
        content=rule.content,
        issue=rule.issue,
        keywords=list(rule.keywords),
        helpful=tally.helped[rule.id],
        harmful=tally.harmed[rule.id],
        neutral=max(0, tally.rule_uses[rule.id] - tally.helped[rule.id] - tally.harmed[rule.id]),
        used=tally.rule_uses[rule.id],
        status="active",
        sources=list(rule.sources),
    )
