"""Chooses what a recall serves from what the scorer found."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, islice, takewhile

from afterwit.learning.words import normalized
from afterwit.models import MemoryKind
from afterwit.models.fields import SHARED_AGENT
from afterwit.retrieval.overlay import NO_PACK
from afterwit.retrieval.query import Query
from afterwit.retrieval.ranking import Pick, Ranking
from afterwit.retrieval.scope_index import ScopeIndex
from afterwit.retrieval.scorer import Match, Scores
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
_STALE_SHARE = 0.9
_LISTED_SKILLS = 10
_RELEVANT_MEMORY = 0.22
_CHANCE_PER_TENFOLD = 0.055
_CHANCE_OF_MEANING_PER_TENFOLD = 0.08
_BEYOND_CHANCE_OF_MEANING = 0.5
_WORDS_THAT_BEAR_OUT = 0.5
"""What shared words and a named subject must score, as a share of the match's meaning."""
_PLAUSIBLE_MEMORY = 0.2
_FEW_PREFERENCES = 40
_OFF_TOPIC_LESSON = 0.7
_SPARE_CONTENDERS = 4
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
        self._relevant: set[str] = set()

    def select(self, max_skills: int, max_memories: int) -> Selection:
        skills, memories = self._rank_skills(max_skills), self._rank_memories(max_memories)
        picks: list[Pick[StoredSkill] | Pick[StoredMemory]] = []
        picks += [*self._served(skills, max_skills), *memories.picks()[:max_memories]]
        for pick in picks:
            for partner_id, share in self._overlay.partners(pick.match.item.id, self._moment):
                if any(
                    each.lift(partner_id, "connection", share * min(pick.match.score, 1.0))
                    for each in (skills, memories)
                ):
                    self._called_for.add(partner_id)
        served = self._served(skills, max_skills)
        rest = [pick for pick in skills.picks() if pick.id not in {each.id for each in served}]
        return Selection(
            skills=[ShownSkill.of(pick, self._overlay) for pick in served],
            listed=[ShownSkill.listed(pick) for pick in rest[:_LISTED_SKILLS]],
            memories=self._chosen(memories.picks(), max_memories),
            topic_id=self._topics[0].item.id if self._topics else None,
            profile=self._profile(),
            is_degraded=self._query.is_degraded,
            holdout_rate=next((i.holdout_rate for i in self._indexes if i.holdout_rate is not None), None),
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
        if any(m.score >= _RELEVANT_BY_ROUTER or m.relevance >= _RELEVANT_SKILL for m in leaders):
            ranking.enter(leaders)
        for topic in self._topics:
            if found := scores.of(topic.item.skill_id or ""):
                share = _STALE_SHARE if found.item.status == "stale" else 1.0
                if ranking.lift(found.item.id, "topic", share * topic.score):
                    self._called_for.add(found.item.id)
        return ranking

    def _is_offered(self, skill: StoredSkill) -> bool:
        overridden = skill.agent_id == SHARED_AGENT and any(
            skill.name in own.skills_since and own.skills_since[skill.name] <= self._moment
            for own in self._indexes[1:]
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
        if _is_beyond_chance(scores):
            admitted = (match for match in scores.best_first(_PLAUSIBLE_MEMORY) if ranking.admits(match.item))
            on_merit = (
                match for match in admitted if not match.item.topic_id or match.relevance >= _OFF_TOPIC_LESSON
            )
            contenders = list(islice(on_merit, limit + _SPARE_CONTENDERS))
            ranking.enter(contenders)
            self._relevant |= {match.item.id for match in contenders}
        for topic in self._topics:
            for index in self._indexes:
                for memory_id in index.lessons.get(topic.item.id, ()):
                    ranking.lift(memory_id, "topic", topic.score)
                    self._called_for.add(memory_id)
        ranking.enter(
            islice((match for match in self._preferences(scores) if ranking.admits(match.item)), limit)
        )
        return ranking

    def _preferences(self, scores: Scores[StoredMemory]) -> Iterable[Match[StoredMemory]]:
        """Best first."""
        ids = [memory_id for index in self._indexes for memory_id in index.preferences]
        if len(ids) > _FEW_PREFERENCES:
            ranked = (match for match in scores.best_first() if match.item.kind == MemoryKind.preference)
            return chain(ranked, filter(None, map(scores.of, reversed(ids))))
        return sorted(filter(None, map(scores.of, ids)), key=lambda match: -match.score)

    def _chosen(self, picks: Sequence[Pick[StoredMemory]], limit: int) -> list[ShownMemory]:
        """Preferences have half of the places and any left empty; lessons for this task have most of the rest."""
        preferences = [pick for pick in picks if pick.match.item.kind == MemoryKind.preference]
        reserved = preferences[: limit // 2]
        called_for = [
            pick for pick in picks if pick.match.item.topic_id and pick.match.item.id in self._called_for
        ]
        reserved += called_for[: max(1, limit * 3 // 4 - len(reserved))]
        rest = (
            p
            for p in picks
            if p.match.item.kind != MemoryKind.preference or p.match.item.id in self._relevant
        )
        chosen: dict[str, ShownMemory] = {}
        for pick in chain(reserved, rest, preferences):
            if len(chosen) == limit:
                break
            shown = ShownMemory.of(pick)
            chosen.setdefault(normalized(shown.content), shown)
        return sorted(chosen.values(), key=lambda memory: (-memory.score, memory.id))

    def _profile(self) -> str | None:
        """Only a card that was built from exactly the preferences that hold: never a stale one."""
        user = self._indexes[-1] if self._indexes else None
        if user is None or user.profile is None or user.profile.built_at > self._moment:
            return None
        holding = sorted(memory.id for memory in user.preferences.values() if memory.holds_at(self._moment))
        return (user.profile.card or None) if holding == user.profile.memory_ids else None


def _is_beyond_chance(scores: Scores[StoredMemory]) -> bool:
    """The more memories there are, the better the best of them matches by chance; by meaning alone, better still."""
    tenfolds = math.log10(max(1, scores.rows))
    with_words = _RELEVANT_MEMORY + _CHANCE_PER_TENFOLD * tenfolds
    without_words = min(
        _RELEVANT_MEMORY + _CHANCE_OF_MEANING_PER_TENFOLD * tenfolds, _BEYOND_CHANCE_OF_MEANING
    )
    if scores.best_relevance() >= max(with_words, without_words):
        return True
    doubtful = takewhile(lambda match: match.relevance >= with_words, scores.most_relevant())
    return any(
        match.parts["words"] + match.parts["subject"] >= _WORDS_THAT_BEAR_OUT * match.parts["meaning"]
        for match in doubtful
    )
