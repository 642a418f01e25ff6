"""Files what runs showed: each finding under a kind of task, beside the findings that say the same."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from afterwit.learning.digests import digest
from afterwit.learning.findings import Finding, Sighting
from afterwit.learning.patterns import same_pattern
from afterwit.learning.topics import Example, confirms, fit, gist, search_terms
from afterwit.retrieval.embedder import similarity
from afterwit.retrieval.task_kinds import centre, meaning_of
from afterwit.service.core import Core
from afterwit.store import findings, recalls, scopes, skills, topics
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.findings import Filed, KnownPatterns
from afterwit.store.ids import new_id
from afterwit.store.scopes import ScopeKey, Searchable
from afterwit.store.topics import Meaning

_LESSONS_EMBEDDED = 5
_TOPICS_COMPARED = 5
_PARAPHRASES = 0.85


@dataclass(frozen=True)
class Showing:
    """The findings of one run, ready to be filed."""

    episode: StoredEpisode
    findings: Sequence[Finding]
    at: datetime


def file_findings(core: Core, tx: Tx, agent_id: str, showings: Sequence[Showing]) -> Counter[str]:
    """Files each finding once, however often its run comes back."""
    counts: Counter[str] = Counter()
    if not showings:
        return counts
    # The agent's scope is also the lock under which topics and patterns are chosen.
    revision = scopes.advance_one(tx, ScopeKey(agent_id))
    earlier: defaultdict[str, list[Filed]] = defaultdict(list)
    for filed in findings.of_episodes(tx, [showing.episode.id for showing in showings]):
        earlier[filed.sighting.episode_id].append(filed)
    for showing in showings:
        seen = {filed.sighting.finding.text_key for filed in earlier[showing.episode.id]}
        topic_ids = {filed.sighting.finding.subject: filed.topic_id for filed in earlier[showing.episode.id]}
        fresh = {
            finding.text_key: finding
            for finding in showing.findings
            if finding.text_key not in seen and not _is_orphaned(tx, finding)
        }.values()
        for subject in dict.fromkeys(finding.subject for finding in fresh):
            together = replace(showing, findings=[finding for finding in fresh if finding.subject == subject])
            _file(core, tx, together, topic_ids.get(subject), revision)
        counts.update(f"{finding.origin}_findings" for finding in fresh)
    return counts


def _is_orphaned(tx: Tx, finding: Finding) -> bool:
    """A reviewer may delete a skill while the model is writing an edit to it."""
    _, skill_id = finding.subject
    return skill_id is not None and skills.get(tx, skill_id) is None


def _file(core: Core, tx: Tx, showing: Showing, topic_id: str | None, revision: int) -> None:
    """Files findings that belong under one topic: those about one tool, one skill, or the task."""
    episode, new, subject = showing.episode, showing.findings, showing.findings[0].subject
    example, meaning = _example(core, episode, new)
    known = findings.patterns_by_signature(tx, episode.agent_id, {finding.signature for finding in new})
    if any(subject) and not topic_id:
        topic_id = topics.about(tx, episode.agent_id, *subject)
    elif not topic_id:
        topic_id = _best_fit(
            core, tx, new, topics.similarities(tx, episode.agent_id, _place(core, meaning), also=known), known
        )
    topic_id = topic_id or topics.add(tx, episode.agent_id, *subject)
    patterns = {finding.signature: new_id("pat") for finding in new} | _matching_patterns(
        core, tx, topic_id, new, known
    )
    task_key = digest(episode.run.task or episode.id)
    sightings = [Sighting(finding, episode.id, episode.user_id, task_key, showing.at) for finding in new]
    findings.add(
        tx, episode.agent_id, [Filed(each, topic_id, patterns[each.finding.signature]) for each in sightings]
    )
    _add_example(core, tx, topic_id, episode, example, meaning, revision)


def confirm_topics(core: Core, tx: Tx, agent_id: str, successes: Sequence[StoredEpisode]) -> Counter[str]:
    """A task that went well with a topic's lessons shows one more way to word that kind of task."""
    served = recalls.claimed(tx, [episode.recall_id for episode in successes if episode.recall_id])
    counts: Counter[str] = Counter()
    for episode in successes:
        topic_id = served[episode.id].topic if episode.id in served else None
        if topic_id and episode.run.task and topics.has_room(tx, topic_id):
            example, meaning = _example(core, episode, [])
            if confirms(topics.similarities(tx, agent_id, _place(core, meaning), also=[topic_id])[topic_id]):
                _add_example(
                    core, tx, topic_id, episode, example, meaning, scopes.advance_one(tx, ScopeKey(agent_id))
                )
                counts["examples"] += 1
    return counts


def _example(core: Core, episode: StoredEpisode, shown: Sequence[Finding]) -> tuple[Example, Meaning]:
    tools = dict.fromkeys(finding.tool.replace("_", " ") for finding in shown if finding.tool)
    lessons = [*tools, *(gist(finding.text) for finding in shown[:_LESSONS_EMBEDDED])]
    example = Example(gist(episode.run.task), " ".join(lessons), episode.user_id)
    return example, meaning_of(episode.run.task, lessons, core.embedder)


def _place(core: Core, *meanings: Meaning, terms: Sequence[str] = ()) -> Searchable:
    return Searchable(" ".join(terms), centre(meanings), core.embedder.model)


def _best_fit(
    core: Core, tx: Tx, new: Sequence[Finding], similarities: dict[str, float], known: KnownPatterns
) -> str | None:
    fits = {}
    for topic_id in sorted(similarities, key=similarities.__getitem__, reverse=True)[:_TOPICS_COMPARED]:
        matched = _matching_patterns(core, tx, topic_id, new, known)
        repeated = sum(finding.signature in matched for finding in new)
        if score := fit(similarities[topic_id], repeated, len(new) - repeated):
            fits[topic_id] = score
    return max(fits, key=fits.__getitem__, default=None)


def _matching_patterns(
    core: Core, tx: Tx, topic_id: str, new: Sequence[Finding], known: KnownPatterns
) -> dict[str, str]:
    """By signature, the topic's patterns that the findings repeat."""
    matched = dict(known.get(topic_id, {}))
    unmatched = {finding.signature: finding for finding in new if finding.signature not in matched}
    candidates = findings.recent_patterns(tx, topic_id) if unmatched else {}
    for signature, finding in unmatched.items():
        # Two differently worded lines of one run are two rules, however alike.
        free = (pattern for pattern in candidates if pattern not in matched.values())
        if pattern := next(
            (pattern for pattern in free if _says_the_same(core, candidates[pattern], finding)), None
        ):
            matched[signature] = pattern
    return matched


def _says_the_same(core: Core, a: Finding, b: Finding) -> bool:
    if not same_pattern(a, b):
        return False
    if not (a.proposal and b.proposal):
        return True
    return similarity(core.embedder, a.text, b.text) >= _PARAPHRASES


def _add_example(
    core: Core,
    tx: Tx,
    topic_id: str,
    episode: StoredEpisode,
    example: Example,
    meaning: Meaning,
    revision: int,
) -> None:
    topics.put_example(tx, topic_id, episode.id, example, meaning, core.embedder.model)
    relocate_topic(core, tx, topic_id, revision)


def relocate_topic(core: Core, tx: Tx, topic_id: str, revision: int) -> None:
    """Derives its vector and search terms again from its examples, of which it must have one."""
    examples, meanings = zip(*topics.newest_examples(tx, topic_id, core.embedder.model), strict=True)
    topics.change(tx, topic_id, **_place(core, *meanings, terms=search_terms(examples)).columns(revision))
