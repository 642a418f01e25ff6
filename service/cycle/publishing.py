"""Turns filed findings into what recall serves: rules of a named skill, or one user's own lessons."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from afterwit.learning.findings import digest
from afterwit.learning.lessons import MAX_SOURCES, Lesson, lessons_from
from afterwit.learning.skill_document import compose, parse, revise, rule_id
from afterwit.learning.topics import keywords, skill_description, skill_name
from afterwit.learning.words import normalized
from afterwit.models import MemoryKind
from afterwit.retrieval.embedder import searchable
from afterwit.service.core import Core
from afterwit.service.memories import new_memory
from afterwit.service.skills import blank_skill, next_version, save_version
from afterwit.store import findings, memories, scopes, skills, topics
from afterwit.store.database import Tx
from afterwit.store.findings import Filed
from afterwit.store.memories import StoredMemory
from afterwit.store.records import StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill
from afterwit.store.tables import EVERYONE
from afterwit.store.topics import Topic

_MAX_LEARNED_RULES = 60


@dataclass
class _OwnLessons:
    """Users' own lessons as they stand and as they should, each by its user and content."""

    held: dict[tuple[str, str], StoredMemory]
    due: dict[tuple[str, str], StoredMemory]


def publish_lessons(core: Core, tx: Tx, agent_id: str, changed: Iterable[Filed]) -> Counter[str]:
    """Derives again every lesson that these new or withdrawn findings bear on. Doing so twice changes nothing."""
    touched: defaultdict[str, defaultdict[str, list[Filed]]] = defaultdict(lambda: defaultdict(list))
    for filed in changed:
        touched[filed.topic_id][filed.pattern].append(filed)
    counts: Counter[str] = Counter()
    if not touched:
        return counts
    revision = scopes.advance_one(tx, ScopeKey(agent_id))
    own = _OwnLessons({}, {})
    for topic_id, patterns in touched.items():
        topic = topics.get(tx, topic_id)
        skill = skills.get(tx, topic.skill_id) if topic.skill_id else None
        rules = {rule.id: rule for rule in skill.rules} if skill else {}
        for pattern, fresh in patterns.items():
            earlier = [rule for rule in rules.values() if rule.pattern == pattern]
            shared = _derive(tx, agent_id, fresh, earlier, own)
            rules = {
                key: rule for key, rule in rules.items() if rule.pattern != pattern or key in shared
            } | shared
        counts += _publish_skill(core, tx, agent_id, topic, skill, list(rules.values()), revision)
    return counts + _publish_own(core, tx, own)


def _derive(
    tx: Tx, agent_id: str, fresh: Sequence[Filed], earlier: Sequence[StoredRule], own: _OwnLessons
) -> dict[str, StoredRule]:
    """One pattern's shared rules; its users' own lessons go into `own`.

    It reads the pattern's newest findings and the sources of what it taught before, not its whole history.
    """
    pattern, topic_id = fresh[0].pattern, fresh[0].topic_id
    runs = findings.recent_episodes(tx, pattern) | {
        f.sighting.episode_id: f.sighting.user_id or EVERYONE for f in fresh
    }
    users = set(runs.values()) - {EVERYONE}
    held = memories.current_lessons(tx, pattern, users)
    own.held |= {(memory.user_id, memory.content_key): memory for memory in held}
    sample = set(runs).union(*(rule.sources for rule in earlier), *(memory.sources for memory in held))
    shared = {}
    for lesson in lessons_from(
        [filed.sighting for filed in findings.of_episodes(tx, sample, pattern=pattern)]
    ):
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


def _publish_skill(
    core: Core,
    tx: Tx,
    agent_id: str,
    topic: Topic,
    skill: StoredSkill | None,
    due: list[StoredRule],
    revision: int,
) -> Counter[str]:
    due = _admitted(due, skill.dismissed if skill else ())
    held = {rule.id: rule.rule for rule in skill.rules} if skill else {}
    added = [rule.rule for rule in due if rule.id not in held]
    reworded = [rule.rule for rule in due if held.get(rule.id, rule.rule) != rule.rule]
    removed = held.keys() - {rule.id for rule in due}
    if not (added or reworded or removed):
        if skill:
            skills.change(tx, skill.id, revision, rules=tuple(due))
        return Counter()
    words = keywords(
        [example for example, _ in topics.newest_examples(tx, topic.id)], [rule.content for rule in due]
    )
    description = skill_description(topic.tool, words)
    if skill is None:
        skill = replace(
            blank_skill(agent_id, skill_name(topic.tool, words, skills.names(tx, agent_id))),
            topic_id=topic.id,
        )
        document = compose(skill.name, description, added, version=1)
    else:
        document = revise(
            parse(skill.document, list(held.values())),
            version=skill.version + 1,
            add=added,
            update=reworded,
            remove=removed,
            description=description if skill.topic_id else None,
        )
    skill = replace(next_version(skill, document, due), status="active" if due else "archived")
    save_version(core, tx, skill, revision, source="reflection", actor="learning")
    topics.change(tx, topic.id, skill_id=skill.id, revision=revision)
    return +Counter(rules_added=len(added), rules_reworded=len(reworded), rules_removed=len(removed))


def _admitted(rules: list[StoredRule], dismissed: Collection[str]) -> list[StoredRule]:
    """Without what a person took out or a later rule rewords, and with repeats as one rule that has their sources.

    Past the limit, the best attested stay.
    """
    out = {*dismissed, *(rule.replaces for rule in rules if rule.id not in dismissed)}
    kept = {rule.id: rule for rule in rules if not rule.pattern}
    by_text = {normalized(rule.content).rstrip("."): rule.id for rule in kept.values()}
    for rule in rules:
        if rule.pattern and rule.id not in out:
            first = kept.setdefault(by_text.setdefault(normalized(rule.content).rstrip("."), rule.id), rule)
            kept[first.id] = replace(
                first, sources=tuple(dict.fromkeys((*first.sources, *rule.sources)))[:MAX_SOURCES]
            )
    learned = sorted(
        (r for r in kept.values() if r.pattern), key=lambda r: (len(r.sources), max(r.sources)), reverse=True
    )
    for rule in learned[_MAX_LEARNED_RULES:]:
        del kept[rule.id]
    return [kept[rule.id] for rule in rules if rule.id in kept]


def _publish_own(core: Core, tx: Tx, own: _OwnLessons) -> Counter[str]:
    added = [memory for key, memory in own.due.items() if key not in own.held]
    retired = [memory for key, memory in own.held.items() if key not in own.due]
    attested = [
        replace(memory, sources=own.due[key].sources, valid_from=own.due[key].valid_from)
        for key, memory in own.held.items()
        if key in own.due and set(memory.sources) != set(own.due[key].sources)
    ]
    revisions = scopes.advance(tx, (memory.scope for memory in added + retired + attested))
    successors = {(memory.user_id, memory.pattern): memory.id for memory in added}
    for memory in retired:
        successor_id = successors.get((memory.user_id, memory.pattern))
        memories.close(tx, memory, datetime.now(UTC), successor_id, revisions[memory.scope])
    for memory in attested:
        memories.change(
            tx, memory.id, revisions[memory.scope], sources=list(memory.sources), valid_from=memory.valid_from
        )
    for memory, indexed in zip(
        added, searchable(core.embedder, [memory.content for memory in added]), strict=True
    ):
        memories.add(tx, [(memory, indexed)], revisions[memory.scope])
    return +Counter(own_lessons_added=len(added), own_lessons_retired=len(retired))
