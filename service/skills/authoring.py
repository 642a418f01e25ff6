"""What a reviewer writes. It is kept as written, and takes effect at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from afterwit.learning.safety import text_findings
from afterwit.learning.skill_document import (
    Rule,
    SkillDocument,
    SkillDocumentError,
    compose,
    from_body,
    name_of,
    parse,
    rule_id,
)
from afterwit.learning.skill_document.values import LINE_END
from afterwit.models import BulletIn, ChangeSource, SkillChange, SkillIn
from afterwit.models.skills import FileContent, SkillImport, checksum_of
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import BadRequestError, ConflictError
from afterwit.service.skills.changes import record_rewrite
from afterwit.service.skills.versions import blank_skill, next_version
from afterwit.store import scopes, skill_files, skills
from afterwit.store.database import Tx
from afterwit.store.records import BundledFile, StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill

_MAX_KEYWORDS = 5


def author_skill(core: Core, caller: Caller, request: SkillIn) -> SkillChange:
    """Replaces the skill's rules. They are kept as written, and unchanged ones keep their ids and evidence."""
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = _lock(tx, request.agent_id, request.name)
        document, rules = _write(request, skill, skill.version)
        if (document.text, rules) == (skill.document, skill.rules):
            return _outcome(skill, None)
        written = replace(next_version(skill, *_write(request, skill, skill.version + 1)), topic_id=None)
        changeset_id = record_rewrite(core, tx, skill, written, revision, ChangeSource.api, caller.actor)
    return _outcome(written, changeset_id)


def import_skill(core: Core, caller: Caller, request: SkillImport) -> SkillChange:
    """Makes this SKILL.md the skill's document, byte for byte."""
    try:
        name = name_of(request.markdown)
    except SkillDocumentError as error:
        raise ConflictError(f"This SKILL.md cannot be read: {error}.") from None
    contents = {_listed(file): file.content for file in sorted(request.files or (), key=attrgetter("path"))}
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = _lock(tx, request.agent_id, name)
        files = skill.files if request.files is None else tuple(contents)
        if (request.markdown, files) == (skill.document, skill.files):
            return _outcome(skill, None)
        document = parse(request.markdown, [rule.rule for rule in skill.rules])
        written = next_version(skill, document, _stored(document, skill.rules))
        written = replace(written, topic_id=None, files=files)
        skill_files.put(tx, {file.checksum: content for file, content in contents.items()})
        changeset_id = record_rewrite(core, tx, skill, written, revision, ChangeSource.imported, caller.actor)
    return _outcome(written, changeset_id)


def _lock(tx: Tx, agent_id: str, name: str) -> tuple[StoredSkill, int]:
    """The agent's own skill or a blank one, never the tenant's; and the revision for what is written."""
    revision = scopes.advance_one(tx, ScopeKey(agent_id))
    return skills.owned(tx, agent_id, name) or blank_skill(agent_id, name), revision


def _outcome(skill: StoredSkill, changeset_id: str | None) -> SkillChange:
    stays_archived = skill.status == "archived" and not changeset_id
    return SkillChange(
        changeset_id=changeset_id,
        status="applied" if changeset_id else "unchanged",
        skill_id=skill.id,
        version=skill.version,
        warnings=text_findings(skill.document) + ["status:archived"] * stays_archived,
    )


def _listed(file: FileContent) -> BundledFile:
    return BundledFile(file.path, checksum_of(file.content), len(file.content), file.is_executable)


def _write(
    request: SkillIn, skill: StoredSkill, version: int
) -> tuple[SkillDocument, tuple[StoredRule, ...]]:
    known: Sequence[StoredRule] = skill.rules
    try:
        if request.bullets or not request.body:
            known = _from_bullets(request.bullets or [], skill)
            rules = [rule.rule for rule in known]
            document = compose(skill.name, request.description, rules, version=version, tags=request.tags)
        else:
            rules = [rule.rule for rule in skill.rules]
            document = from_body(
                skill.name, request.description, request.body, version=version, tags=request.tags, known=rules
            )
    except SkillDocumentError as error:
        raise BadRequestError(str(error)) from None
    return document, _stored(document, known)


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


def _stored(document: SkillDocument, known: Sequence[StoredRule]) -> tuple[StoredRule, ...]:
    by_id = {rule.id: rule for rule in known}
    return tuple(_carried_over(rule, by_id.get(rule.id)) for rule in document.rules)


def _carried_over(rule: Rule, known: StoredRule | None) -> StoredRule:
    if known is None:
        return StoredRule(rule.id, rule.section, rule.content)
    # A learned rule that a person has reworded is theirs, so learning cannot change it back unasked.
    pattern = known.pattern if known.content == rule.content else None
    return replace(known, section=rule.section, content=rule.content, pattern=pattern)
