"""Recording runs and feedback on them, and reading them back."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from afterwit.learning.findings import corrections_in
from afterwit.learning.redaction import redact
from afterwit.learning.run import Run, redact_optional
from afterwit.learning.textless import textless_feedback, textless_run
from afterwit.models import (
    Episode,
    EpisodeIn,
    EpisodeOut,
    Feedback,
    FeedbackIn,
    Lane,
    LatestEpisode,
    LearningState,
)
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.cycle.filing import Showing, file_findings, relocate_topic
from afterwit.service.cycle.publishing import publish_lessons
from afterwit.service.cycle.showings import showings_of
from afterwit.service.errors import NotFoundError
from afterwit.service.memories.retracting import retract_memories
from afterwit.store import agents, episodes, findings, scopes, topics
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.ids import new_id
from afterwit.store.scopes import ScopeKey


def record(
    core: Core, caller: Caller, batch: Sequence[EpisodeIn], lane: Lane = Lane.live
) -> list[EpisodeOut]:
    """Stores all of the runs or none. The rows are also the queue that learning works from."""
    if not batch:
        return []
    now = datetime.now(UTC)
    stored = [
        StoredEpisode(
            id=new_id("ep"),
            agent_id=episode.scope.agent_id,
            user_id=episode.scope.user_id,
            idempotency_key=episode.idempotency_key or None,
            session_id=episode.session_id,
            recall_id=episode.recall_id,
            run=core.policy.captured(Run.redacted(episode), textless_run),
            occurred_at=min(episode.occurred_at or now, now),
            created_at=now,
            lane=lane,
        )
        for episode in batch
    ]
    atomically = core.database.autocommit if len(stored) == 1 else core.database.transaction
    with atomically(caller.tenant_id) as tx:
        ids = episodes.add(tx, stored)
    return [
        EpisodeOut(episode_id=episode_id, reflection_scheduled=episode_id == sent.id)
        for episode_id, sent in zip(ids, stored, strict=True)
    ]


def revise(core: Core, tx: Tx, old: StoredEpisode, new: StoredEpisode) -> bool:
    """Replaces a locked episode's account of its run, if that differs. What only the old one showed is unlearned."""
    if all(getattr(old, name) == getattr(new, name) for name in episodes.ACCOUNT):
        return False
    episodes.rewrite(tx, new)
    if filed := findings.of_episodes(tx, [old.id]):
        shown = {finding.text_key for showing in showings_of(tx, new) for finding in showing.findings}
        if withdrawn := {each.sighting.finding.text_key for each in filed} - shown:
            findings.withdraw(tx, old.id, withdrawn)
            publish_lessons(core, tx, old.agent_id, filed)
    return True


def retract(core: Core, tx: Tx, episode: StoredEpisode) -> None:
    """Deletes a locked episode, and unlearns the lessons and memories that rested on it."""
    filed, described = findings.of_episodes(tx, [episode.id]), topics.gists(tx, [episode.id])
    episodes.remove(tx, episode.id)
    publish_lessons(core, tx, episode.agent_id, filed)
    for topic_id in described:
        revision = scopes.advance_one(tx, ScopeKey(episode.agent_id))
        if topics.newest_examples(tx, topic_id):
            relocate_topic(core, tx, topic_id, revision)
        else:
            topics.change(tx, topic_id, terms="", revision=revision)
    retract_memories(core, tx, episode)


def give_feedback(core: Core, caller: Caller, request: FeedbackIn) -> str:
    """Gives the id of the agent that now has learning to do. A correction can be recalled at once."""
    with core.database.transaction(caller.tenant_id) as tx:
        episode = _found(episodes.get(tx, request.episode_id, lock=True))
        earlier, feedback = episode.feedback, core.policy.captured(_redacted(request), textless_feedback)
        if earlier:
            feedback.comment = feedback.comment or earlier.comment
            feedback.correction = feedback.correction or earlier.correction
        if feedback != earlier:
            episodes.set_feedback(tx, episode.id, feedback)
            _apply_corrections(core.hurried, tx, episode, feedback)
    return episode.agent_id


def _redacted(request: FeedbackIn) -> Feedback:
    return Feedback(
        score=request.score,
        comment=redact_optional(request.comment),
        correction=redact_optional(request.correction),
        source=redact(request.source),
    )


def _apply_corrections(core: Core, tx: Tx, episode: StoredEpisode, feedback: Feedback) -> None:
    """What new feedback on a run teaches, if anything, takes the place of what the earlier taught."""
    before, after = (
        {finding.text_key: finding for finding in corrections_in(each, episode.run, episode.user_id)}
        for each in (episode.feedback, feedback)
    )
    if after.keys() != before.keys():
        # With the embedder down, the next cycle files them instead.
        with suppress(EmbedderUnavailableError), tx.savepoint():
            file_findings(
                core, tx, episode.agent_id, [Showing(episode, list(after.values()), datetime.now(UTC))]
            )
        changed = findings.of_episodes(tx, [episode.id])
        if withdrawn := before.keys() - after.keys():
            # A model's rules may rest on what is now taken back; it reads the run again.
            proposed = (each.sighting.finding.text_key for each in changed if each.sighting.finding.proposal)
            findings.withdraw(tx, episode.id, withdrawn.union(proposed))
        publish_lessons(core, tx, episode.agent_id, changed)


def read_episode(core: Core, caller: Caller, episode_id: str) -> Episode:
    with core.database.autocommit(caller.tenant_id) as tx:
        episode = _found(episodes.get(tx, episode_id))
        filed = findings.of_episodes(tx, [episode_id])
        waiting_for = agents.get(tx, episode.agent_id).waiting_for if episode.state == "pending" else None
    return Episode(
        **dict(episode.run),
        id=episode.id,
        agent_id=episode.agent_id,
        user_id=episode.user_id,
        session_id=episode.session_id,
        recall_id=episode.recall_id,
        feedback=episode.feedback,
        occurred_at=episode.occurred_at,
        created_at=episode.created_at,
        learning=LearningState(
            state=episode.state,
            lane=episode.lane,
            reason=episode.reason or waiting_for,
            reward=episode.reward,
            label_source=episode.label_source,
            findings=[each.sighting.finding.text for each in filed],
            learned_at=episode.learned_at,
        ),
    )


def latest_episode(core: Core, caller: Caller, agent_id: str, session_id: str) -> LatestEpisode:
    with core.database.autocommit(caller.tenant_id) as tx:
        episode = _found(episodes.latest(tx, agent_id, session_id))
    return LatestEpisode(episode_id=episode.id, task=episode.run.task, created_at=episode.created_at)


def _found(episode: StoredEpisode | None) -> StoredEpisode:
    if episode is None:
        raise NotFoundError("No such episode.")
    return episode
