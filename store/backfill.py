"""Paging through an agent's history by the time of each run, and the schedules that do so."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, case, delete, func, or_, select, tuple_, union, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.models import BackfillScheduleIn, Lane
from afterwit.store.database import Tx
from afterwit.store.records import Consultation, Stage
from afterwit.store.tables import AWAITS_MODEL, PENDING, backfill_schedules, episodes

_runs, _schedules = episodes.c, backfill_schedules.c
_SET_ASIDE = _runs.stage == Stage.set_aside


@dataclass(frozen=True)
class Window:
    """The runs that occurred in a range and were stored by `opened_at`: a set that cannot grow."""

    since: datetime | None
    until: datetime | None
    opened_at: datetime


@dataclass(frozen=True)
class Cursor:
    occurred_at: datetime
    episode_id: str


@dataclass(frozen=True)
class StoredSchedule:
    tenant_id: str
    id: str
    request: BackfillScheduleIn
    paused: bool = False


_SCHEDULE = select(*(_schedules[name] for name in StoredSchedule.__dataclass_fields__))


def now(tx: Tx) -> datetime:
    """By the clock that stamps `learned_at`."""
    return tx.connection.execute(select(func.now())).scalar_one()


def count(tx: Tx, agent_id: str, window: Window) -> int:
    return tx.connection.execute(select(func.count()).where(*_within(tx, agent_id, window))).scalar_one()


def count_set_aside(tx: Tx, agent_id: str, window: Window) -> int:
    failed = or_(_SET_ASIDE, _runs.consultation == Consultation.set_aside)
    query = select(func.count()).where(*_within(tx, agent_id, window), failed)
    return tx.connection.execute(query).scalar_one()


def page(tx: Tx, agent_id: str, window: Window, after: Cursor | None, limit: int) -> list[Cursor]:
    key = (_runs.occurred_at, _runs.id)
    query = select(*key).where(*_within(tx, agent_id, window))
    if after:
        query = query.where(tuple_(*key) > (after.occurred_at, after.episode_id))
    return [Cursor(*row) for row in tx.connection.execute(query.order_by(*key).limit(limit))]


def newest(tx: Tx, agent_id: str, limit: int) -> list[str]:
    query = select(_runs.id).where(tx.owns(episodes, agent_id))
    return list(tx.connection.scalars(query.order_by(_runs.occurred_at.desc(), _runs.id.desc()).limit(limit)))


def learn_again(tx: Tx, ids: Sequence[str], *, learned_before: datetime) -> None:
    """The update holds the conditions itself, so a run that feedback has just made live again stays live."""
    learned = (_runs.stage == Stage.learned) & (_runs.learned_at < learned_before)
    tx.connection.execute(
        update(episodes)
        .where(
            tx.owns(episodes),
            _runs.id.in_(ids),
            or_(_SET_ASIDE, learned & _runs.consultation.is_distinct_from(Consultation.waiting)),
        )
        .values(
            stage=Stage.recorded,
            queued_at=func.now(),
            lane=Lane.backfill,
            learned_at=None,
            # A reason that the model gave stands until the model reads the run again.
            reason=case((_SET_ASIDE, None), else_=_runs.reason),
        )
    )


def count_waiting(tx: Tx, agent_id: str, *, at_most: int) -> int:
    """The runs in the backfill lane that wait for a cycle or for the model."""
    lane = select(_runs.id).where(tx.owns(episodes, agent_id), _runs.lane == Lane.backfill)
    waiting = union(*(lane.where(each).limit(at_most) for each in (PENDING, AWAITS_MODEL)))
    return tx.connection.execute(select(func.count()).select_from(waiting.subquery())).scalar_one()


def put_schedule(tx: Tx, schedule: StoredSchedule) -> None:
    statement = insert(backfill_schedules).values(agent_id=schedule.request.agent_id, **vars(schedule))
    tx.connection.execute(statement.on_conflict_do_nothing())


def get_schedule(tx: Tx, schedule_id: str) -> StoredSchedule | None:
    query = _SCHEDULE.where(tx.owns(backfill_schedules), _schedules.id == schedule_id)
    row = tx.connection.execute(query).first()
    return StoredSchedule(*row) if row else None


def schedules(tx: Tx, agent_id: str | None, *, limit: int, after: str | None) -> list[StoredSchedule]:
    query = _SCHEDULE.where(tx.owns(backfill_schedules, agent_id), _schedules.id > (after or ""))
    return [StoredSchedule(*row) for row in tx.connection.execute(query.order_by(_schedules.id).limit(limit))]


def every_schedule(connection: Connection) -> list[StoredSchedule]:
    return [StoredSchedule(*row) for row in connection.execute(_SCHEDULE)]


def set_paused(tx: Tx, schedule_id: str, paused: bool) -> None:
    where = (tx.owns(backfill_schedules), _schedules.id == schedule_id)
    tx.connection.execute(update(backfill_schedules).where(*where).values(paused=paused))


def remove_schedule(tx: Tx, schedule_id: str) -> None:
    where = (tx.owns(backfill_schedules), _schedules.id == schedule_id)
    tx.connection.execute(delete(backfill_schedules).where(*where))


def _within(tx: Tx, agent_id: str, window: Window) -> list[ColumnElement[bool]]:
    conditions = [tx.owns(episodes, agent_id), _runs.created_at <= window.opened_at]
    if window.since:
        conditions.append(_runs.occurred_at >= window.since)
    if window.until:
        conditions.append(_runs.occurred_at < window.until)
    return conditions
