"""What became of a run: the rules and memories that it taught, and the skills that it used."""

from collections.abc import Collection
from dataclasses import dataclass

from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.store import changesets, episodes, evidence, findings, memories, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.memories import StoredMemory
from afterwit.store.records import StoredRule
from afterwit.store.skills import StoredSkill


@dataclass(frozen=True)
class Legacy:
    rules: list[tuple[StoredSkill, StoredRule]]
    memories: list[StoredMemory]
    """Those that are current."""
    awaiting_review: list[StoredChangeset]
    skills_used: dict[str, str]
    """Names by id."""


def legacy_of(core: Core, caller: Caller, episode_id: str) -> Legacy:
    with core.database.autocommit(caller.tenant_id) as tx:
        if (episode := episodes.get(tx, episode_id)) is None:
            raise NotFoundError("No such episode.")
        filed = findings.of_episodes(tx, [episode_id])
        patterns, topic_ids = {each.pattern for each in filed}, {each.topic_id for each in filed}
        pending = (changesets.pending_of_topic(tx, topic_id) for topic_id in sorted(topic_ids))
        return Legacy(
            # A rule names only its newest sources; its pattern leads to the rest.
            rules=[
                (skill, rule)
                for skill in skills.of_topics(tx, topic_ids)
                for rule in skill.rules
                if rule.pattern in patterns or episode_id in rule.sources
            ],
            memories=[
                each for each in memories.citing(tx, episode.scope, [episode_id]) if not each.invalid_at
            ],
            awaiting_review=[each for each in pending if each and episode_id in each.episode_ids],
            skills_used=skills.names_by_id(
                tx, [use.block_id for use in evidence.skills_used(tx, [episode_id])]
            ),
        )


def block_names(core: Core, caller: Caller, block_ids: Collection[str]) -> dict[str, str]:
    """A skill's name or a memory's text, for each of the blocks that still exists."""
    with core.database.autocommit(caller.tenant_id) as tx:
        texts = {memory.id: memory.content for memory in memories.with_ids(tx, block_ids)}
        return texts | skills.names_by_id(tx, block_ids)
