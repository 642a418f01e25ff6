"""From a run to what it taught and used, and from a rule back to the runs that taught it."""

from collections.abc import Collection
from dataclasses import dataclass

from afterwit.learning.lessons import MAX_SOURCES, runs_teaching_the_same
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import NotFoundError
from afterwit.service.skills.reading import rule_with_id, skill_with_id
from afterwit.store import changesets, episodes, evidence, findings, history, memories, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.history import RunLine
from afterwit.store.memories import StoredMemory
from afterwit.store.records import StoredRule
from afterwit.store.skills import StoredSkill

_RUNS_COMPARED = 100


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
            rules=[
                (skill, rule)
                for skill in skills.of_topics(tx, topic_ids)
                for rule in skill.rules
                if episode_id in rule.sources
                or (rule.pattern in patterns and episode_id in _also_teaching(tx, rule, [episode_id]))
            ],
            memories=[
                each for each in memories.citing(tx, episode.scope, [episode_id]) if not each.invalid_at
            ],
            awaiting_review=[each for each in pending if each and episode_id in each.episode_ids],
            skills_used=skills.names_by_id(
                tx, [use.block_id for use in evidence.skills_used(tx, [episode_id])]
            ),
        )


def runs_that_taught(
    core: Core, caller: Caller, skill_id: str, rule_id: str, *, limit: int, after: str | None
) -> tuple[list[RunLine], str | None]:
    """The last to arrive first, and the next page's cursor. Among many runs of rival rules, a page may be short."""
    with core.database.autocommit(caller.tenant_id) as tx:
        rule = rule_with_id(skill_with_id(tx, skill_id).rules, rule_id)
        found, oldest = {each for each in rule.sources if not after or each < after}, ""
        if rule.pattern and len(rule.sources) >= MAX_SOURCES:
            compared = findings.episodes_showing(tx, rule.pattern, limit=_RUNS_COMPARED, after=after)
            found |= _also_teaching(tx, rule, compared)
            oldest = compared[-1] if len(compared) == _RUNS_COMPARED else ""
        ids = sorted((each for each in found if each >= oldest), reverse=True)
        runs = sorted(history.with_ids(tx, ids[:limit]), key=lambda run: run.id, reverse=True)
        return runs, ids[limit - 1] if len(ids) > limit else oldest or None


def block_names(core: Core, caller: Caller, block_ids: Collection[str]) -> dict[str, str]:
    """A skill's name or a memory's text, for each of the blocks that still exists."""
    with core.database.autocommit(caller.tenant_id) as tx:
        texts = {memory.id: memory.content for memory in memories.with_ids(tx, block_ids)}
        return texts | skills.names_by_id(tx, block_ids)


def _also_teaching(tx: Tx, rule: StoredRule, episode_ids: Collection[str]) -> set[str]:
    """A rule names only some of its runs. Its pattern leads to the rest, but also to those of its rivals."""
    filed = findings.of_episodes(tx, {*rule.sources, *episode_ids}, pattern=rule.pattern)
    return runs_teaching_the_same([each.sighting for each in filed], rule.sources).intersection(episode_ids)
