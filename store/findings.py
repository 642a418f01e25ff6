"""What each run showed, filed under a topic and a pattern. Every learned lesson derives from these rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Text, delete, func, literal, select, true
from sqlalchemy.dialects.postgresql import ARRAY, distinct_on, insert

from afterwit.learning.findings import Finding, Sighting
from afterwit.store.database import Tx
from afterwit.store.tables import EVERYONE, findings

KnownPatterns = dict[str, dict[str, str]]
"""Pattern ids by topic id, then by signature."""

_RECENT = 100
_columns = findings.c


@dataclass(frozen=True, slots=True)
class Filed:
    sighting: Sighting
    topic_id: str
    pattern: str


def add(tx: Tx, agent_id: str, batch: Sequence[Filed]) -> None:
    rows = [
        {
            "tenant_id": tx.tenant_id,
            "agent_id": agent_id,
            "episode_id": filed.sighting.episode_id,
            "user_id": filed.sighting.user_id or EVERYONE,
            "task_key": filed.sighting.task_key,
            "at": filed.sighting.at,
            "finding": filed.sighting.finding,
            "text_key": filed.sighting.finding.text_key,
            "signature": filed.sighting.finding.signature,
            "topic_id": filed.topic_id,
            "pattern": filed.pattern,
        }
        for filed in batch
    ]
    tx.connection.execute(insert(findings).on_conflict_do_nothing(), rows)


def withdraw(tx: Tx, episode_id: str, text_keys: Collection[str]) -> None:
    where = (tx.owns(findings), _columns.episode_id == episode_id, _columns.text_key.in_(text_keys))
    tx.connection.execute(delete(findings).where(*where))


def of_episodes(tx: Tx, episode_ids: Collection[str], *, pattern: str | None = None) -> list[Filed]:
    """Oldest first."""
    query = select(findings).where(tx.owns(findings), _columns.episode_id.in_(episode_ids))
    if pattern is not None:
        query = query.where(_columns.pattern == pattern)
    return [
        Filed(
            Sighting(row.finding, row.episode_id, row.user_id or None, row.task_key, row.at),
            row.topic_id,
            row.pattern,
        )
        for row in tx.connection.execute(query.order_by(_columns.episode_id, _columns.text_key))
    ]


def patterns_by_signature(tx: Tx, agent_id: str, signatures: Collection[str]) -> KnownPatterns:
    """For each topic in which any of the signatures was recently seen, the pattern of each."""
    wanted = func.unnest(literal(list(signatures), ARRAY(Text))).table_valued("signature").render_derived()
    recent = (
        select(_columns.topic_id, _columns.signature, _columns.pattern)
        .where(tx.owns(findings, agent_id), _columns.signature == wanted.c.signature)
        .order_by(_columns.episode_id.desc())
        .limit(_RECENT)
        .lateral()
    )
    patterns: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for topic_id, signature, pattern in tx.connection.execute(
        select(recent).join_from(wanted, recent, true()).distinct()
    ):
        patterns[topic_id][signature] = pattern
    return dict(patterns)


def recent_patterns(tx: Tx, topic_id: str) -> dict[str, Finding]:
    """One finding for each pattern that the topic has recently seen."""
    recent = (
        select(_columns.pattern, _columns.finding)
        .where(tx.owns(findings), _columns.topic_id == topic_id)
        .order_by(_columns.episode_id.desc())
        .limit(3 * _RECENT)
        .subquery()
    )
    rows = tx.connection.execute(select(recent).ext(distinct_on(recent.c.pattern)))
    return {row.pattern: row.finding for row in rows}


def episodes_showing(tx: Tx, pattern: str, *, limit: int, after: str | None) -> list[str]:
    """Newest first."""
    query = select(_columns.episode_id).distinct().where(tx.owns(findings), _columns.pattern == pattern)
    if after:
        query = query.where(_columns.episode_id < after)
    return list(tx.connection.scalars(query.order_by(_columns.episode_id.desc()).limit(limit)))


def recent_episodes(tx: Tx, pattern: str) -> dict[str, str]:
    """The newest runs that showed the pattern, each with its user."""
    query = select(_columns.episode_id, _columns.user_id).where(
        tx.owns(findings), _columns.pattern == pattern
    )
    rows = tx.connection.execute(query.order_by(_columns.episode_id.desc()).limit(_RECENT))
    return {row.episode_id: row.user_id for row in rows}
