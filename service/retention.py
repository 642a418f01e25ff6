"""Takes out what has been kept for longer than the policy allows. What was learned, and its evidence, stay."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from afterwit.learning.textless import textless_feedback, textless_run
from afterwit.learning.topics import keywords
from afterwit.learning.words import stem, terms
from afterwit.models.admin import Purged
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.retrieval.query import query_vectors
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.cycle.filing import relocate_topic
from afterwit.service.packs.building import WINDOW
from afterwit.store import agents, audit, episodes, retention, scopes, sessions, topics
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.records import Consultation
from afterwit.store.retention import Aging
from afterwit.store.scopes import ScopeKey

logger = logging.getLogger(__name__)

UNLEARNED = "Its text expired before it was learned from."
_SECONDS_AT_MOST = 10
# Far more than a batch of text, or among many tenants each transaction would get only a row or two.
_LOOKED_AT = 2000


@dataclass(frozen=True)
class _Kind:
    """One kind of row that expires."""

    name: str
    aging: Aging
    days: int
    batch: int
    """The most rows in one transaction."""
    expire: Callable[[Core, Tx, Sequence[str]], Counter[str]] | None = None
    """Given locked rows. Without one, they are deleted."""


def purge(core: Core, caller: Caller) -> Purged:
    """Does now for one tenant what the sweep would."""
    purged = apply_retention(core, datetime.now(UTC), caller.tenant_id)
    with core.database.autocommit(caller.tenant_id) as tx:
        audit.note(tx, caller.actor, "tenant.purged", caller.tenant_id, **purged.model_dump())
    return purged


def apply_retention(core: Core, now: datetime, tenant_id: str | None = None) -> Purged:
    """Oldest first, a batch of each kind in turn, for a few seconds at most."""
    with core.database.across_tenants() as connection:
        sessions.remove_expired(connection)  # Each holds a key, which an old cookie could still unseal.
    run_days, log_days = core.policy.episode_retention_days, core.policy.audit_retention_days
    every = (  # The quick ones first, so that a backlog of text cannot use up their time.
        _Kind("audit_entries", retention.AUDIT, log_days, 2000),
        _Kind("deliveries", retention.DELIVERIES, log_days, 2000),
        _Kind("episodes", retention.RUNS, run_days, 200, _expire_runs),
        _Kind("recalls", retention.RECALLS, run_days, 200, _expire_recalls),
    )
    kinds, counts = [kind for kind in every if kind.days], Counter[str]()
    deadline = time.monotonic() + _SECONDS_AT_MOST
    while kinds and time.monotonic() < deadline:
        kind = kinds.pop(0)
        try:
            expired = _expire_batch(core, kind, now - timedelta(days=kind.days), tenant_id, deadline)
        except EmbedderUnavailableError:
            logger.warning("Old recalls keep their queries until the embedder answers again")
            continue
        if expired:
            counts += expired
            kinds.append(kind)
    return Purged(**counts, has_more=bool(kinds))


def _expire_batch(
    core: Core, kind: _Kind, before: datetime, only: str | None, deadline: float
) -> Counter[str]:
    with core.database.across_tenants() as connection:
        due = retention.oldest(connection, kind.aging, before, _LOOKED_AT, only)
    counts: Counter[str] = Counter()
    for tenant_id, ids in due.items():
        with core.database.transaction(tenant_id) as tx:
            locked = retention.lock(tx, kind.aging, ids[: kind.batch], before)
            if locked and kind.expire:
                counts += kind.expire(core, tx, locked)
            elif locked:
                retention.remove(tx, kind.aging, locked)
            counts += Counter({kind.name: len(locked)})
        if time.monotonic() > deadline:
            break
    return counts


def _expire_runs(core: Core, tx: Tx, ids: Sequence[str]) -> Counter[str]:
    """The rows stay: findings, evidence, repeats of a key and erasure all go by them."""
    batch = list(episodes.lock(tx, ids).values())
    expired = [_expired(episode) for episode in batch]
    retention.put_expired_runs(tx, expired)
    for agent_id in sorted({episode.agent_id for episode in batch}):
        _shorten_examples(core, tx, agent_id, [each.id for each in batch if each.agent_id == agent_id])
    unlearned = Counter(each.agent_id for each in expired if each.reason == UNLEARNED)
    for agent_id, count in sorted(unlearned.items()):
        logger.warning("The text of %d runs of %s expired before they were learned from", count, agent_id)
        agents.note_failure(tx, agent_id, "The text of some runs expired before they were learned from.")
        audit.note(tx, "retention", "episodes.expired_unlearned", agent_id, episodes=count)
    return Counter(unlearned=unlearned.total())


def _expired(episode: StoredEpisode) -> StoredEpisode:
    feedback = episode.feedback and textless_feedback(episode.feedback)
    left = replace(episode, run=textless_run(episode.run), feedback=feedback)
    if episode.state == "done" or left == episode:
        return left
    # Its outcome still counts, but the model has nothing to read.
    return replace(left, reason=UNLEARNED, consultation=episode.consultation and Consultation.done)


def _shorten_examples(core: Core, tx: Tx, agent_id: str, episode_ids: Sequence[str]) -> None:
    """A task goes on describing its topic by its vector, and by the few words that every user may be shown."""
    if not (gists := topics.gists(tx, episode_ids)):
        return
    revision = scopes.advance_one(tx, ScopeKey(agent_id))
    for topic_id, by_episode in gists.items():
        public = keywords([example for example, _ in topics.newest_examples(tx, topic_id)], rules=[])
        shortened = {
            episode_id: " ".join(word for word in public if stem(word) in terms(gist))
            for episode_id, gist in by_episode.items()
        }
        topics.put_gists(tx, topic_id, shortened)
        relocate_topic(core, tx, topic_id, revision)


def _expire_recalls(core: Core, tx: Tx, ids: Sequence[str]) -> Counter[str]:
    """One that no run followed is deleted. Another keeps a vector for its query, if the router may still need it."""
    due = retention.due_recalls(tx, ids)
    retention.remove(tx, retention.RECALLS, [each.id for each in due if not each.has_run])
    kept = [each for each in due if each.has_run]
    too_old = {
        agent_id: retention.label_time(tx, agent_id, newer=WINDOW)
        for agent_id in {each.agent_id for each in kept}
    }
    outlived = {each.id for each in kept if (edge := too_old[each.agent_id]) and each.at <= edge}
    queries = {each.id: each.query for each in kept if each.id not in outlived and each.query.strip()}
    vectors = dict(zip(queries, query_vectors(list(queries.values()), core.embedder), strict=True))
    retention.put_vectors(tx, dict.fromkeys(outlived) | vectors, core.embedder.model)
    retention.remove_queries(tx, [each.id for each in kept])
    return Counter()
