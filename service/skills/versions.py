"""Making and storing the next version of a skill."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from afterwit.learning.skill_document import (
    SkillDocument,
    outline,
)
from afterwit.learning.words import terms
from afterwit.retrieval.embedder import searchable
from afterwit.service.core import Core
from afterwit.store import skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.ids import new_id
from afterwit.store.records import StoredRule
from afterwit.store.skills import StoredSkill

LEARNING = "learning"
"""The actor of whatever no person decided."""
_MAX_LINES_MATCHED = 3000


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


def save_version(
    core: Core,
    tx: Tx,
    skill: StoredSkill,
    revision: int,
    changeset: StoredChangeset,
    source: str | None = None,
) -> None:
    details = (text for rule in skill.rules for text in (rule.content, rule.issue, *rule.keywords))
    # The heading says when to use a skill, so its words count double.
    words = terms(" ".join((skill.heading, skill.heading, *skill.tags, *details)))
    indexed = replace(searchable(core.hurried.embedder, [skill.heading])[0], terms=" ".join(words))
    source, actor = source or changeset.source, changeset.reviewer or LEARNING
    skills.put_version(tx, skill, indexed, revision, changeset_id=changeset.id, source=source, actor=actor)


def diff(before: str, after: str, before_version: int, after_version: int) -> str:
    old, new = before.splitlines(), after.splitlines()
    names = f"version {before_version}", f"version {after_version}"
    if old == new:
        return ""
    if not old or max(len(old), len(new)) <= _MAX_LINES_MATCHED:
        lines = list(difflib.unified_diff(old, new, *names, lineterm=""))
    else:  # Matching takes quadratic time or more, so the whole text is shown as replaced.
        lines = [f"--- {names[0]}", f"+++ {names[1]}", f"@@ -1,{len(old)} +1,{len(new)} @@"]
        lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return "".join(f"{line}\n" for line in lines)
