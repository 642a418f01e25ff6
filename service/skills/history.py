"""A skill's versions: listing, comparing and going back to one."""

from dataclasses import replace

from afterwit.learning.skill_document import description_of, parse, renumbered
from afterwit.models import ChangeSource
from afterwit.models.skills import SkillDiff, SkillFile, SkillVersion, VersionBullet, checksum_of
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.service.skills import changes
from afterwit.service.skills.lifecycle import lock_skill
from afterwit.service.skills.ops import with_fresh_sources
from afterwit.service.skills.reading import resolve_skill, skill_with_id
from afterwit.service.skills.versions import diff, next_version
from afterwit.store import skill_versions
from afterwit.store.database import Tx
from afterwit.store.skill_versions import StoredVersion
from afterwit.store.skills import StoredSkill


def list_versions(
    core: Core, caller: Caller, ref: str, *, agent_id: str, limit: int, after: int | None
) -> list[SkillVersion]:
    with core.database.autocommit(caller.tenant_id) as tx:
        skill = resolve_skill(tx, agent_id, ref)
        found = skill_versions.newest(tx, skill.id, up_to=after - 1 if after else skill.version, limit=limit)
    return [_describe(version) for version in found]


def compare_versions(
    core: Core, caller: Caller, ref: str, *, agent_id: str, from_version: int | None, to_version: int | None
) -> SkillDiff:
    """By default, the newest with the one before it. Version 0 is empty."""
    with core.database.autocommit(caller.tenant_id) as tx:
        skill = resolve_skill(tx, agent_id, ref)
        new = _version(tx, skill, to_version or skill.version)
        start = new.version - 1 if from_version is None else from_version
        old = _version(tx, skill, start) if start else replace(new, version=0, document="", files=())
    before, after = ({file.path for file in each.files} for each in (old, new))
    return SkillDiff(
        from_version=old.version,
        to_version=new.version,
        diff=diff(old.document, new.document, old.version, new.version),
        files={
            path: "added" if path not in before else "removed" if path not in after else "changed"
            for path in sorted(file.path for file in set(old.files) ^ set(new.files))
        },
    )


def roll_back(core: Core, caller: Caller, skill_id: str, version: int) -> int:
    """Makes a new version with the text, rules and files of an old one, and gives its number."""
    with core.database.transaction(caller.tenant_id) as tx:
        skill, revision = lock_skill(tx, skill_id)
        old = _version(tx, skill, version)
        changes.end_canary(core, tx, skill, revision, "rejected", f"Rolled back to version {version}.")
        skill = skill_with_id(tx, skill_id)  # A change that waited for the canary may have been applied.
        # Sources follow the runs, and are no part of a version.
        rules = with_fresh_sources(old.rules, skill.rules)
        document = parse(renumbered(old.document, version, skill.version + 1), [rule.rule for rule in rules])
        restored = replace(next_version(skill, document, rules), files=old.files)
        source = f"rollback:v{version}"
        changes.record_rewrite(
            core, tx, skill, restored, revision, ChangeSource.api, caller.actor, version_source=source
        )
    return restored.version


def _version(tx: Tx, skill: StoredSkill, number: int) -> StoredVersion:
    found = skill_versions.newest(tx, skill.id, up_to=number, limit=1)
    if not found or found[0].version != number:
        raise NotFoundError(f"This skill has no version {number}; its newest is {skill.version}.")
    return found[0]


def _describe(version: StoredVersion) -> SkillVersion:
    return SkillVersion(
        **vars(version) | {"files": [SkillFile(**vars(file)) for file in version.files]},
        description=description_of(version.document),
        bullets=[VersionBullet(**vars(rule), position=at) for at, rule in enumerate(version.rules)],
        checksum=checksum_of(version.document.encode()),
    )
