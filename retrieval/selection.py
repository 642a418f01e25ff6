"""Chooses what a recall serves from what the scorer found."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice, takewhile

from afterwit.learning.words import normalized
from afterwit.models import MemoryKind
from afterwit.models.fields import SHARED_AGENT
from afterwit.retrieval.index import ScopeIndex
from afterwit.retrieval.overlay import NO_PACK
from afterwit.retrieval.ranking import Pick, Ranking
from afterwit.retrieval.scorer import Query, Scores
from afterwit.retrieval.shown import Selection, ShownMemory, ShownSkill
from afterwit.retrieval.topic_matching import matching_topics
from afterwit.store.memories import StoredMemory
from afterwit.store.skills import StoredSkill

# Skills are served only if one of them is relevant; the others then need only be plausible.
_RELEVANT_SKILL = 0.2
_RELEVANT_BY_ROUTER = 0.5
_PLAUSIBLE_SKILL = 0.1
_SHARE_OF_BEST = 0.4
_OFF_TOPIC_SKILL = 0.35
_LISTED_SKILLS = 10
_RELEVANT_MEMORY = 0.28
_OFF_TOPIC_LESSON = 0.7
_SPARE_CONTENDERS = 8
"""Beyond the places to fill, since a boost can reorder the last of them."""


class Selector:
    def __init__(
        self, query: Query, indexes: Sequence[ScopeIndex], moment: datetime, *, with_pack: bool
    ) -> None:
        self._query, self._indexes, self._moment = query, indexes, moment
        self._overlay = next(
            (each.overlay for each in indexes if with_pack and each.overlay.pack_id), NO_PACK
        )
        self._parts = self._overlay.parts_like(query.vector)
        self._topics = matching_topics(query, indexes)
        self._called_for: set[str] = set()

    def select(self, max_skills: int, max_memories: int) -> Selection:
        skills, memories = self._rank_skills(max_skills), self._rank_memories(max_memories)
        picks: list[Pick[StoredSkill] | Pick[StoredMemory]] = []
        picks += [*self._served(skills, max_skills), *memories.picks()[:max_memories]]
        for pick in picks:
            for partner_id, share in self._overlay.partners(pick.match.item.id, self._moment):
                if any(
                    each.lift(partner_id, "connection", share * pick.match.score)
                    for each in (skills, memories)
                ):
                    self._called_for.add(partner_id)
        served = self._served(skills, max_skills)
        rest = [pick for pick in skills.picks() if pick.id not in {each.id for each in served}]
        return Selection(
            skills=[ShownSkill.of(pick, self._overlay) for pick in served],
            listed=[ShownSkill.listed(pick) for pick in rest[:_LISTED_SKILLS]],
            memories=_chosen(memories.picks(), max_memories),
            topic_id=self._topics[0].item.id if self._topics else None,
            profile=self._profile(),
        )

    def _rank_skills(self, limit: int) -> Ranking[StoredSkill]:
        query = self._query.for_skills()
        scores = Scores(query, [index.skills for index in self._indexes])
        if (router := self._overlay.router) and query.vector is not None:
            scores.add("router", router.skill_ids, router.corrections(query.vector, query.terms))
        ranking = Ranking(scores, self._overlay, self._parts, self._is_offered, self._moment)
        plausible = takewhile(lambda match: match.score >= _PLAUSIBLE_SKILL, scores.best_first())
        admitted = (match for match in plausible if ranking.admits(match.item))
        on_merit = (match for match in admitted if not match.item.topic_id or match.score >= _OFF_TOPIC_SKILL)
        leaders = list(islice(on_merit, limit + _LISTED_SKILLS))
        if any(
            m.score >= _RELEVANT_BY_ROUTER or m.score - m.parts.get("router", 0) >= _RELEVANT_SKILL
            for m in leaders
        ):
            ranking.enter(leaders)
        for topic in self._topics:
            if topic.item.skill_id and ranking.lift(topic.item.skill_id, "topic", topic.score):
                self._called_for.add(topic.item.skill_id)
        return ranking

    def _is_offered(self, skill: StoredSkill) -> bool:
        overridden = skill.agent_id == SHARED_AGENT and any(
            skill.name in own.skill_names for own in self._indexes[1:]
        )
        return skill.status != "archived" and skill.created_at <= self._moment and not overridden

    def _served(self, skills: Ranking[StoredSkill], limit: int) -> list[Pick[StoredSkill]]:
        """One far behind the best is only listed, as is a learned one for another kind of task."""
        picks = skills.picks()
        needed = _SHARE_OF_BEST * picks[0].match.score if picks else 0
        fitting = (
            pick
            for pick in picks
            if any(
                skill.id in self._called_for or (skill.topic_id is None and pick.match.score >= needed)
                for skill in pick.blocks
            )
        )
        return list(islice(fitting, limit))

    def _rank_memories(self, limit: int) -> Ranking[StoredMemory]:
        scores = Scores(self._query, [index.memories for index in self._indexes])
        ranking = Ranking(
            scores, self._overlay, self._parts, lambda each: each.holds_at(self._moment), self._moment
        )
        relevant = takewhile(lambda match: match.score >= _RELEVANT_MEMORY, scores.best_first())
        admitted = (match for match in relevant if ranking.admits(match.item))
        on_merit = (m for m in admitted if not m.item.topic_id or m.score >= _OFF_TOPIC_LESSON)
        ranking.enter(islice(on_merit, limit + _SPARE_CONTENDERS))
        topics = {topic.item.id: topic.score for topic in self._topics}
        for memory in (each for index in self._indexes for each in index.standing.values()):
            if memory.topic_id in topics:
                ranking.lift(memory.id, "topic", topics[memory.topic_id])
            elif memory.kind == MemoryKind.preference:
                ranking.lift(memory.id, "preference", 0.0)
        return ranking

    def _profile(self) -> str | None:
        """Only a card that was built from exactly the preferences that hold: never a stale one."""
        user = self._indexes[-1] if self._indexes else None
        if user is None or user.profile is None or user.profile.built_at > self._moment:
            return None
        holding = (
            m.id
            for m in user.standing.values()
            if m.kind == MemoryKind.preference and m.holds_at(self._moment)
        )
        return user.profile.card or None if sorted(holding) == user.profile.memory_ids else None


def _chosen(picks: Sequence[Pick[StoredMemory]], limit: int) -> list[ShownMemory]:
    """Preferences have up to half of the places whatever the query; the rest go by score."""
    preferences = [pick for pick in picks if pick.match.item.kind == MemoryKind.preference]
    relevant = (
        p for p in picks if p.match.item.kind != MemoryKind.preference or p.match.score >= _RELEVANT_MEMORY
    )
    chosen: dict[str, ShownMemory] = {}
    for pick in (*preferences[: max(1, limit // 2)], *relevant):
        if len(chosen) == limit:
            break
        shown = ShownMemory.of(pick)
        chosen.setdefault(normalized(shown.content), shown)
    return sorted(chosen.values(), key=lambda memory: (-memory.score, memory.id))
