from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Select, bindparam, delete, func, select, tuple_, union, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.labels import Label
from afterwit.learning.run import Run
from afterwit.models import Feedback, LabelSource, Lane
from afterwit.store.database import Tx
from afterwit.store.exposures import relabel_recalls
from afterwit.store.records import Consultation, Stage
from afterwit.store.scopes import ScopeKey
from afterwit.store.tables import AWAITS_MODEL, PENDING, episodes, evidence, recalls

State = Literal["pending", "done", "failed"]


@dataclass(frozen=True, slots=True)
class StoredEpisode:
    id: str
    agent_id: str
    user_id: str | None
    idempotency_key: str | None
    session_id: str | None
    recall_id: str | None
    run: Run
    occurred_at: datetime
    created_at: datetime
    lane: Lane
    stage: Stage = Stage.recorded
    feedback: Feedback | None = None
    consultation: Consultation | None = None
    reason: str | None = None
    reward: float | None = None
    label_source: LabelSource | None = None
    learned_at: datetime | None = None

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey.of(self.agent_id, self.user_id)

    @property
    def state(self) -> State:
        return state_of(self.stage, self.consultation)


ACCOUNT = ("session_id", "recall_id", "run", "occurred_at")
"""The fields that a fuller account of a run may change."""
_FIELDS = tuple(StoredEpisode.__dataclass_fields__)
_WRITTEN = _FIELDS[: _FIELDS.index("stage") + 1]
_INSERT = insert(episodes).on_conflict_do_nothing().returning(episodes.c.id)
# Text that comes for a run whose own has expired is kept from now.
_KEPT_SINCE = func.coalesce(episodes.c.kept_since, func.now())
_BY_KEY = select(episodes.c.id).where(
    *(episodes.c[name] == bindparam(name) for name in ("tenant_id", "agent_id", "user_id", "idempotency_key"))
)


def add(tx: Tx, batch: Sequence[StoredEpisode]) -> list[str]:
    """Each episode's id, or that of the earlier one with its idempotency key."""
    rows = [
        {name: getattr(episode, name) for name in _WRITTEN}
        | episode.scope._asdict()
        | {"tenant_id": tx.tenant_id}
        for episode in batch
    ]
    # Two batches that share keys must claim them in one order, or each waits for the other.
    ordered = sorted(rows, key=lambda row: (row["agent_id"], row["user_id"], row["idempotency_key"] or ""))
    inserted = set(tx.connection.scalars(_INSERT, ordered))
    return [
        row["id"] if row["id"] in inserted else tx.connection.execute(_BY_KEY, row).scalar_one()
        for row in rows
    ]


def get(tx: Tx, episode_id: str, *, lock: bool = False) -> StoredEpisode | None:
    query = _select(tx).where(episodes.c.id == episode_id)
    return next(iter(_load(tx, query.with_for_update(key_share=True) if lock else query)), None)


def lock(tx: Tx, ids: Sequence[str]) -> dict[str, StoredEpisode]:
    query = _select(tx).where(episodes.c.id.in_(ids)).order_by(episodes.c.id).with_for_update(key_share=True)
    return {episode.id: episode for episode in _load(tx, query)} if ids else {}


def latest(tx: Tx, agent_id: str, session_id: str) -> StoredEpisode | None:
    query = _select(tx, agent_id).where(episodes.c.session_id == session_id)
    return next(iter(_load(tx, query.order_by(episodes.c.id.desc()).limit(1))), None)


def following(tx: Tx, agent_id: str, last: StoredEpisode | None, limit: int) -> list[StoredEpisode]:
    """In the order in which they occurred."""
    query, order = _select(tx, agent_id), (episodes.c.occurred_at, episodes.c.id)
    if last is not None:
        query = query.where(tuple_(*order) > (last.occurred_at, last.id))
    return _load(tx, query.order_by(*order).limit(limit))


def oldest_ids(tx: Tx, agent_id: str, lane: Lane, stage: Stage, limit: int) -> list[str]:
    query = select(episodes.c.id).where(
        tx.owns(episodes, agent_id), episodes.c.stage == stage, episodes.c.lane == lane
    )
    return list(tx.connection.scalars(query.order_by(episodes.c.id).limit(limit)))


def claim(tx: Tx, ids: Sequence[str], stage: Stage) -> list[StoredEpisode]:
    """Locks those of the episodes that are still at this stage; a repeated step finds none."""
    query = _select(tx).where(episodes.c.id.in_(ids), episodes.c.stage == stage)
    return _load(tx, query.order_by(episodes.c.id).with_for_update(key_share=True))


def awaiting_model(tx: Tx, ids: Sequence[str], *, lock: bool = False) -> list[StoredEpisode]:
    query = _select(tx).where(episodes.c.id.in_(ids), AWAITS_MODEL).order_by(episodes.c.id)
    return _load(tx, query.with_for_update(key_share=True) if lock else query)


def recent_successes(tx: Tx, agent_id: str, limit: int) -> dict[str, str]:
    """The start of each one's task, by id."""
    recent = [
        select(episodes.c.id)
        .where(tx.owns(episodes, agent_id), episodes.c.stage == Stage.learned, episodes.c.lane == lane)
        .order_by(episodes.c.id.desc())
        .limit(limit)
        for lane in Lane
    ]
    task = func.left(func.json_extract_path_text(episodes.c.run, "task"), 500)
    query = select(episodes.c.id, task).where(episodes.c.id.in_(union(*recent)), episodes.c.reward == 1)
    return {episode_id: text for episode_id, text in tx.connection.execute(query) if text}


def retry_set_aside(tx: Tx, agent_id: str) -> int:
    where = (tx.owns(episodes, agent_id), episodes.c.stage == Stage.set_aside)
    return tx.connection.execute(
        update(episodes).where(*where).values(stage=Stage.recorded, queued_at=func.now(), reason=None)
    ).rowcount


def move(tx: Tx, ids: Sequence[str], stage: Stage, *, reason: str | None = None) -> None:
    learned_at = func.now() if stage is Stage.learned else None
    _update(tx, ids, stage=stage, learned_at=learned_at, **({"reason": reason} if reason else {}))


def set_labels(tx: Tx, labels: dict[str, Label | None]) -> None:
    rows = [
        {"episode_id": key, "reward": label and label.reward, "label_source": label and label.source}
        for key, label in labels.items()
    ]
    tx.connection.execute(
        update(episodes).where(tx.owns(episodes), episodes.c.id == bindparam("episode_id")), rows
    )


def set_feedback(tx: Tx, episode_id: str, feedback: Feedback) -> None:
    """New feedback sends the episode through learning again, ahead of any backfill."""
    _update(
        tx,
        [episode_id],
        feedback=feedback,
        kept_since=_KEPT_SINCE,
        stage=Stage.recorded,
        queued_at=func.now(),
        # The model must not read it before it has its new label.
        consultation=func.nullif(episodes.c.consultation, Consultation.waiting.value),
        lane=Lane.live,
        reason=None,
        learned_at=None,
    )


def rewrite(tx: Tx, episode: StoredEpisode) -> None:
    """A fuller account of the run goes through learning from the start, and earns its credit anew."""
    _take_back_credit(tx, episode.id)
    learned = ("consultation", "reason", "reward", "label_source", "learned_at")
    values = {name: getattr(episode, name) for name in (*ACCOUNT, "lane")} | dict.fromkeys(learned)
    _update(
        tx,
        [episode.id],
        stage=Stage.recorded,
        queued_at=func.now(),
        kept_since=_KEPT_SINCE,
        attempts=0,
        **values,
    )


def remove(tx: Tx, episode_id: str) -> None:
    """Its findings and examples go with it."""
    _take_back_credit(tx, episode_id)
    tx.connection.execute(delete(episodes).where(tx.owns(episodes), episodes.c.id == episode_id))


def _take_back_credit(tx: Tx, episode_id: str) -> None:
    tx.connection.execute(delete(evidence).where(tx.owns(evidence), evidence.c.episode_id == episode_id))
    # A recall with the run's own id only stood in for one.
    tx.connection.execute(delete(recalls).where(tx.owns(recalls), recalls.c.id == episode_id))
    unclaimed = dict.fromkeys(("episode_id", "reward", "label_source", "labelled_at"))
    claimed = update(recalls).where(tx.owns(recalls), recalls.c.episode_id == episode_id)
    relabel_recalls(tx, claimed.values(loaded=[], **unclaimed))


def pending_by_lane(tx: Tx, agent_id: str, *, at_most: int) -> dict[Lane, int]:
    def count(lane: Lane) -> Any:
        waiting = (
            select(1).where(tx.owns(episodes, agent_id), PENDING, episodes.c.lane == lane).limit(at_most)
        )
        return select(func.count()).select_from(waiting.subquery()).scalar_subquery()

    return dict(zip(Lane, tx.connection.execute(select(*map(count, Lane))).one(), strict=True))


def state_of(stage: str, consultation: str | None) -> State:
    if stage == Stage.set_aside or (stage == Stage.learned and consultation == Consultation.set_aside):
        return "failed"
    return "done" if stage == Stage.learned and consultation != Consultation.waiting else "pending"


def count_interactions(tx: Tx, agent_id: str, *, with_feedback: bool, at_most: int) -> int:
    found = select(1).where(tx.owns(episodes, agent_id))
    if with_feedback:
        found = found.where(episodes.c.feedback.is_not(None))
    return tx.connection.execute(
        select(func.count()).select_from(found.limit(at_most).subquery())
    ).scalar_one()


def _select(tx: Tx, agent_id: str | None = None) -> Select[*tuple[Any, ...]]:
    return select(*(episodes.c[name] for name in _FIELDS)).where(tx.owns(episodes, agent_id))


def _load(tx: Tx, query: Select[*tuple[Any, ...]]) -> list[StoredEpisode]:
    return [
        StoredEpisode(**{**row, "user_id": row["user_id"] or None, "stage": Stage(row["stage"])})
        for row in tx.connection.execute(query).mappings()
    ]


def _update(tx: Tx, ids: Sequence[str], **values: object) -> None:
    tx.connection.execute(update(episodes).where(tx.owns(episodes), episodes.c.id.in_(ids)).values(values))
