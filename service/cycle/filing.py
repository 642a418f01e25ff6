"""Files what runs showed: each finding under a kind of task, beside the findings that say the same."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from afterwit.learning.findings import Finding, digest
from afterwit.learning.lessons import Sighting, same_pattern
from afterwit.learning.topics import Example, confirms, fit, gist, search_terms
from afterwit.retrieval.task_kinds import centre, meaning_of
from afterwit.service.core import Core
from afterwit.store import findings, recalls, scopes, topics
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.findings import Filed
from afterwit.store.ids import new_id
from afterwit.store.scopes import ScopeKey, Searchable
from afterwit.store.topics import Meaning

_LESSONS_EMBEDDED = 5


@dataclass(frozen=True)
class Showing:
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
        by_tool: defaultdict[str | None, dict[str, Finding]] = defaultdict(dict)
        for finding in showing.findings:
            if finding.text_key not in seen:
                by_tool[finding.tool][finding.text_key] = finding
        for tool, fresh in by_tool.items():
            new = list(fresh.values())
            filed_with = next(
                (f.topic_id for f in earlier[showing.episode.id] if f.sighting.finding.tool == tool), None
            )
            example, meaning = _example(core, showing.episode, new)
            known = findings.patterns_by_signature(tx, agent_id, {finding.signature for finding in new})
            topic_id = filed_with or _choose_topic(tx, agent_id, tool, new, _place(core, meaning), known)
            if topic_id is None:
                topic_id = topics.add(tx, agent_id, tool)
                counts["new_topics"] += 1
            patterns = _choose_patterns(tx, topic_id, new, known.get(topic_id, {}))
            task_key = digest(showing.episode.run.task or showing.episode.id)
            sightings = (
                Sighting(f, showing.episode.id, showing.episode.user_id, task_key, showing.at) for f in new
            )
            findings.add(tx, agent_id, [Filed(s, topic_id, patterns[s.finding.signature]) for s in sightings])
            _add_example(core, tx, topic_id, showing.episode, example, meaning, revision)
            counts.update(f"{finding.origin}_findings" for finding in new)
    return counts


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


def _choose_topic(
    tx: Tx,
    agent_id: str,
    tool: str | None,
    new: Sequence[Finding],
    indexed: Searchable,
    known: dict[str, dict[str, str]],
) -> str | None:
    if tool is not None:
        return topics.of_tool(tx, agent_id, tool)
    fits = {}
    for topic_id, similarity in topics.similarities(tx, agent_id, indexed, also=known).items():
        repeated = sum(finding.signature in known.get(topic_id, {}) for finding in new)
        if (score := fit(similarity, repeated / len(new))) is not None:
            fits[topic_id] = score
    return max(fits, key=fits.__getitem__, default=None)


def _choose_patterns(tx: Tx, topic_id: str, new: Sequence[Finding], known: dict[str, str]) -> dict[str, str]:
    """The pattern for each signature."""
    chosen = dict(known)
    unmatched = {finding.signature: finding for finding in new if finding.signature not in known}
    candidates = findings.recent_patterns(tx, topic_id) if unmatched else {}
    for signature, finding in unmatched.items():
        # Two differently worded lines of one run are two rules, however alike.
        free = (pattern for pattern in candidates if pattern not in chosen.values())
        chosen[signature] = next((p for p in free if same_pattern(candidates[p], finding)), None) or new_id(
            "pat"
        )
    return chosen


def _add_example(
    core: Core,
    tx: Tx,
    topic_id: str,
    episode: StoredEpisode,
    example: Example,
    meaning: Meaning,
    revision: int,
) -> None:
    topics.put_example(tx, topic_id, episode.id, example, meaning)
    examples, meanings = zip(*topics.newest_examples(tx, topic_id), strict=True)
    topics.change(tx, topic_id, **_place(core, *meanings, terms=search_terms(examples)).columns(revision))
