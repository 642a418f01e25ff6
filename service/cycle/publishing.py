"""Turns filed findings into what recall serves: rules of a named skill, or one user's own lessons."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from afterwit.learning.digests import digest
from afterwit.learning.lessons import Lesson, lessons_from
from afterwit.learning.skill_document import rule_id
from afterwit.models import MemoryKind
from afterwit.service.core import Core
from afterwit.service.cycle.own_lessons import OwnLessons, publish_own
from afterwit.service.cycle.proposing import propose_rules, rules_in_hand
from afterwit.service.memories import new_memory
from afterwit.store import changesets, findings, memories, scopes, skills, topics
from afterwit.store.database import Tx
from afterwit.store.findings import Filed
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import EVERYONE


def publish_lessons(core: Core, tx: Tx, agent_id: str, changed: Iterable[Filed]) -> Counter[str]:
    """Derives again every lesson that these new or withdrawn findings bear on. Doing so twice changes nothing."""
    touched: defaultdict[str, defaultdict[str, list[Filed]]] = defaultdict(lambda: defaultdict(list))
    for filed in changed:
        touched[filed.topic_id][filed.pattern].append(filed)
    counts: Counter[str] = Counter()
    if not touched:
        return counts
    revision = scopes.advance_one(tx, ScopeKey(agent_id))
    own = OwnLessons({}, {}, set())
    for topic_id, patterns in touched.items():
        topic = topics.get(tx, topic_id)
        skill = skills.get(tx, topic.skill_id) if topic.skill_id else None
        if skill and skill.agent_id != agent_id:  # The tenant's, which the agent may since have overridden.
            skill = skills.owned(tx, agent_id, skill.name) or skill
        waiting = changesets.pending_of_topic(tx, topic_id)
        rules = rules_in_hand(skill, waiting)
        for pattern, fresh in patterns.items():
            earlier = [rule for rule in rules.values() if rule.pattern == pattern]
            shared = _derive(tx, agent_id, fresh, earlier, own)
            rules = {
                key: rule for key, rule in rules.items() if rule.pattern != pattern or key in shared
            } | shared
        counts += propose_rules(core, tx, agent_id, topic, skill, waiting, list(rules.values()), revision)
    return counts + publish_own(core, tx, own)


def _derive(
    tx: Tx, agent_id: str, fresh: Sequence[Filed], earlier: Sequence[StoredRule], own: OwnLessons
) -> dict[str, StoredRule]:
    """One pattern's shared rules; its users' own lessons go into `own`.

    It reads the pattern's newest findings and the sources of what it taught before, not its whole history.
    """
    pattern, topic_id = fresh[0].pattern, fresh[0].topic_id
    runs = findings.recent_episodes(tx, pattern) | {
        f.sighting.episode_id: f.sighting.user_id or EVERYONE for f in fresh
    }
    users = set(runs.values()) - {EVERYONE}
    stored = memories.current_lessons(tx, pattern, users)
    own.stored |= {(memory.user_id, memory.content_key): memory for memory in stored}
    sample = set(runs).union(*(rule.sources for rule in earlier), *(memory.sources for memory in stored))
    sightings = [filed.sighting for filed in findings.of_episodes(tx, sample, pattern=pattern)]
    showing = {sighting.episode_id for sighting in sightings}
    own.supported |= {memory.id for memory in stored if not showing.isdisjoint(memory.sources)}
    shared = {}
    for lesson in lessons_from(sightings):
        if lesson.user_id is None:
            rule = _rule(lesson, pattern)
            shared[rule.id] = rule
        elif lesson.user_id in users:
            memory = new_memory(ScopeKey(agent_id, lesson.user_id), lesson.kind, lesson.text, lesson.at)
            key = digest(memory.content_key, pattern)
            own.due[lesson.user_id, key] = replace(
                memory,
                content_key=key,
                sources=lesson.episode_ids,
                topic_id=None if lesson.kind == MemoryKind.preference else topic_id,
                pattern=pattern,
            )
    return shared


def _rule(lesson: Lesson, pattern: str) -> StoredRule:
    content = " ".join(lesson.text.split())
    return StoredRule(
        rule_id(pattern + lesson.key),
        lesson.section,
        content,
        pattern=pattern,
        sources=lesson.episode_ids,
        replaces=lesson.replaces,
    )
