"""Deleting a skill, with all that refers to it."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, delete, exists, select, union, update

from afterwit.models.fields import SHARED_AGENT
from afterwit.store import skill_files
from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey, mark_purged
from afterwit.store.skills import StoredSkill
from afterwit.store.tables import changesets, evidence, skills, topics


def scopes_affected(tx: Tx, skill: StoredSkill) -> set[ScopeKey]:
    """Its own, and those of the agents that are learning about it."""
    learners = union(
        select(topics.c.agent_id).where(tx.owns(topics), topics.c.skill_id == skill.id),
        select(changesets.c.agent_id).where(_is_about(tx, skill)),
    )
    return {ScopeKey(agent_id) for agent_id in (skill.agent_id, *tx.connection.scalars(learners))}


def remove(tx: Tx, skill: StoredSkill, revisions: Mapping[ScopeKey, int], heir_id: str | None) -> None:
    """Its topics pass to the heir, if there is one. Its versions and canaries go with its row."""
    for scope, revision in revisions.items():
        tx.connection.execute(
            update(topics)
            .where(tx.owns(topics, scope.agent_id), topics.c.skill_id == skill.id)
            .values(skill_id=heir_id, revision=revision)
        )
    checksums = skill_files.listed_by(tx, skill.id)
    tx.connection.execute(delete(changesets).where(_is_about(tx, skill)))
    _remove_evidence(tx, skill.id)
    tx.connection.execute(delete(skills).where(tx.owns(skills), skills.c.id == skill.id))
    skill_files.remove_unused(tx, checksums)
    mark_purged(tx, ScopeKey(skill.agent_id))


def _remove_evidence(tx: Tx, skill_id: str) -> None:
    """Learning locks evidence before the scope, so waiting for it would deadlock. A row left has no text."""
    of_skill = (tx.owns(evidence), evidence.c.block_id == skill_id)
    free = select(evidence.c.episode_id).where(*of_skill).with_for_update(skip_locked=True).correlate(None)
    tx.connection.execute(delete(evidence).where(*of_skill, evidence.c.episode_id.in_(free)))


def _is_about(tx: Tx, skill: StoredSkill) -> ColumnElement[bool]:
    by_name = tx.owns(changesets) & (changesets.c.skill_name == skill.name)
    is_own = changesets.c.agent_id == skill.agent_id
    if skill.agent_id != SHARED_AGENT:
        return by_name & is_own
    has_override = exists().where(
        tx.owns(skills), skills.c.agent_id == changesets.c.agent_id, skills.c.name == skill.name
    )
    return by_name & (is_own | ~has_override)
