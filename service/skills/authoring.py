"""What a reviewer writes. It is kept as written, and takes effect at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from afterwit.learning.safety import text_findings
from afterwit.learning.skill_document import (
    Rule,
    SkillDocument,
    SkillDocumentError,
    compose,
    from_body,
    rule_id,
)
from afterwit.learning.skill_document.values import LINE_END
from afterwit.models import BulletIn, ChangeSource, SkillChange, SkillIn
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, NotFoundError
from afterwit.service.skills.changes import record_rewrite
from afterwit.service.skills.versions import blank_skill, next_version
from afterwit.store import scopes, skills
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill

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
            before, skill = skill, replace(next_version(skill, document, rules), topic_id=None)
            changeset_id = record_rewrite(core, tx, before, skill, revision, ChangeSource.api, caller.actor)
    return SkillChange(
        changeset_id=changeset_id,
        status="applied" if changeset_id else "unchanged",
        skill_id=skill.id,
        version=skill.version,
        warnings=text_findings(document.text),
    )


def pin_skill(core: Core, caller: Caller, skill_id: str, pinned: bool) -> None:
    """A pinned skill is served whatever any pack has pruned."""
    with core.database.transaction(caller.tenant_id) as tx:
        if (skill := skills.get(tx, skill_id)) is None:
            raise NotFoundError("No such skill.")
        skills.change(tx, skill_id, scopes.advance_one(tx, ScopeKey(skill.agent_id)), pinned=pinned)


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
