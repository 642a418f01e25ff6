"""Chooses what a recall serves from what the scorer found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice, takewhile

from afterwit.learning.words import normalized
from afterwit.models import MemoryKind
from afterwit.models.fields import SHARED_AGENT
from afterwit.retrieval.index import ScopeIndex
from afterwit.retrieval.scorer import Match, Query, Scores
from afterwit.store.memories import StoredMemory
from afterwit.store.skills import StoredSkill

_SKILL_FLOOR = 0.15
_MEMORY_FLOOR = 0.28
_OFF_TOPIC_FLOOR = 0.35
_LESSON_FLOOR = 0.7
_TOPIC_FLOOR = 0.22
# Kinds of task exclude each other, so a topic is served only if it is nearly the best match or the best one's twin.
_TOPIC_MARGIN = 0.06
_TWIN_TOPICS = 0.8
_MAX_TOPICS = 8
_LISTED_SKILLS = 10


@dataclass(frozen=True)
class Selection:
    skills: list[Match[StoredSkill]]
    listed: list[Match[StoredSkill]]
    memories: list[Match[StoredMemory]]
    topic_id: str | None
    profile: str | None


def select(
    query: Query, indexes: Sequence[ScopeIndex], *, moment: datetime, max_skills: int, max_memories: int
) -> Selection:
    topics = _matching_topics(query, indexes)
    skills, listed = _skills(query, indexes, topics, moment, max_skills)
    memories = _memories(query, indexes, topics, moment, max_memories)
    return Selection(skills, listed, memories, next(iter(topics), None), _profile(indexes, moment))


def _profile(indexes: Sequence[ScopeIndex], moment: datetime) -> str | None:
    """Only a card that was built from exactly the preferences that hold: never a stale one."""
    if not indexes or (profile := (index := indexes[-1]).profile) is None or profile.built_at > moment:
        return None
    standing = (index.memories.items[index.memories.slots[memory_id]] for memory_id in index.standing)
    holding = sorted(
        each.id for each in standing if each.kind == MemoryKind.preference and each.holds_at(moment)
    )
    return profile.card or None if holding == profile.memory_ids else None


def _matching_topics(query: Query, indexes: Sequence[ScopeIndex]) -> dict[str, float]:
    shelf = next((index.topics for index in indexes if len(index.topics)), None)
    if shelf is None:
        return {}
    leaders = islice(Scores(query.for_topics(), [shelf]).best_first(), _MAX_TOPICS)
    matches = [match for match in leaders if match.score >= _TOPIC_FLOOR]

    def is_twin(a: str, b: str) -> bool:
        first, second = shelf.vector(shelf.slots[a]), shelf.vector(shelf.slots[b])
        return first is not None and second is not None and float(first @ second) >= _TWIN_TOPICS

    return {
        match.item.id: match.score
        for match in matches
        if match.score >= matches[0].score - _TOPIC_MARGIN or is_twin(match.item.id, matches[0].item.id)
    }


def _skills(
    query: Query, indexes: Sequence[ScopeIndex], topics: dict[str, float], moment: datetime, limit: int
) -> tuple[list[Match[StoredSkill]], list[Match[StoredSkill]]]:
    scores = Scores(query, [index.skills for index in indexes])

    def is_available(skill: StoredSkill) -> bool:
        overridden = skill.agent_id == SHARED_AGENT and any(
            skill.name in own.skill_names for own in indexes[1:]
        )
        return skill.status != "archived" and skill.created_at <= moment and not overridden

    relevant = takewhile(lambda match: match.score >= _SKILL_FLOOR, scores.best_first())
    available = (match for match in relevant if is_available(match.item))
    by_text = islice(
        (m for m in available if not m.item.topic_id or m.score >= _OFF_TOPIC_FLOOR), limit + _LISTED_SKILLS
    )
    candidates = {match.item.id: match for match in by_text}
    on_topic = set()
    for index in indexes:
        for topic_id in topics.keys() & index.topics.slots.keys():
            skill_id = index.topics.items[index.topics.slots[topic_id]].skill_id
            if skill_id and (match := scores.of(skill_id)) and is_available(match.item):
                candidates[skill_id] = replace(match, score=max(match.score, topics[topic_id]))
                on_topic.add(skill_id)
    ranked = sorted(candidates.values(), key=lambda match: (-match.score, match.item.name))
    served = [match for match in ranked if match.item.topic_id is None or match.item.id in on_topic][:limit]
    served_ids = {match.item.id for match in served}
    return served, [match for match in ranked if match.item.id not in served_ids][:_LISTED_SKILLS]


def _memories(
    query: Query, indexes: Sequence[ScopeIndex], topics: dict[str, float], moment: datetime, limit: int
) -> list[Match[StoredMemory]]:
    scores = Scores(query, [index.memories for index in indexes])

    standing = (scores.of(memory_id) for index in indexes for memory_id in index.standing)
    preferences, lessons = [], []
    for match in (match for match in standing if match and match.item.holds_at(moment)):
        if match.item.topic_id in topics:
            lessons.append(replace(match, score=max(match.score, topics[match.item.topic_id])))
        elif match.item.kind == MemoryKind.preference:
            preferences.append(match)

    def stands_alone(match: Match[StoredMemory]) -> bool:
        # A lesson from another kind of task needs a close match of its own.
        return match.item.holds_at(moment) and (match.item.topic_id is None or match.score >= _LESSON_FLOOR)

    relevant = takewhile(lambda match: match.score >= _MEMORY_FLOOR, scores.best_first())
    by_text = list(islice(filter(stands_alone, relevant), limit))
    chosen: dict[str, Match[StoredMemory]] = {}
    for match in (*_ranked(preferences)[: max(1, limit // 2)], *_ranked(lessons + by_text)):
        chosen.setdefault(normalized(match.item.content), match)
    return _ranked(list(chosen.values())[:limit])


def _ranked(matches: list[Match[StoredMemory]]) -> list[Match[StoredMemory]]:
    return sorted(matches, key=lambda match: (-match.score, match.item.id))
