"""An agent's runs as an operator looks through them: a line for each, or totals by period."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, func, select, true, tuple_, union_all

from afterwit.learning.trials import Sample
from afterwit.store.database import Tx
from afterwit.store.episodes import State, state_of
from afterwit.store.records import Stage
from afterwit.store.tables import SET_ASIDE_BY_MODEL, episodes

Which = Literal["all", "unsuccessful", "set_aside"]

_TASK_SHOWN = 200
_ROW = episodes.c
_NEWEST_FIRST = (_ROW.occurred_at.desc(), _ROW.id.desc())


class RunLine(NamedTuple):
    id: str
    user_id: str
    task: str | None
    reward: float | None
    occurred_at: datetime
    state: State


class Period(NamedTuple):
    start: datetime
    runs: int
    rewards: Sample


def page(tx: Tx, agent_id: str, which: Which, *, limit: int, after: str | None) -> list[RunLine]:
    """Newest first."""
    own = select(_ROW.id, _ROW.occurred_at).where(tx.owns(episodes, agent_id))
    found = {
        "all": own,
        "unsuccessful": own.where(_ROW.reward < 1),
        "set_aside": union_all(
            own.where(_ROW.stage == Stage.set_aside),
            own.where(_ROW.stage == Stage.learned, SET_ASIDE_BY_MODEL),
        ),
    }[which].subquery()
    ids = select(found.c.id).order_by(found.c.occurred_at.desc(), found.c.id.desc()).limit(limit)
    if after:
        last = own.with_only_columns(_ROW.occurred_at).where(_ROW.id == after).scalar_subquery()
        ids = ids.where(tuple_(found.c.occurred_at, found.c.id) < tuple_(last, after))
    return with_ids(tx, tx.connection.scalars(ids).all())


def with_ids(tx: Tx, episode_ids: Collection[str]) -> list[RunLine]:
    """Newest first."""
    task = func.left(func.json_extract_path_text(_ROW.run, "task"), _TASK_SHOWN)
    query = select(_ROW.id, _ROW.user_id, task, _ROW.reward, _ROW.occurred_at, _ROW.stage, _ROW.consultation)
    query = query.where(tx.owns(episodes), _ROW.id.in_(episode_ids)).order_by(*_NEWEST_FIRST)
    return [RunLine._make((*row[:-2], state_of(*row[-2:]))) for row in tx.connection.execute(query)]


def span(tx: Tx, agent_id: str, longest: timedelta) -> tuple[datetime, datetime] | None:
    """When the first and the last run occurred, of those within `longest` of the last."""
    own = tx.owns(episodes, agent_id)
    last = tx.connection.scalar(select(func.max(_ROW.occurred_at)).where(own))
    if last is None:
        return None
    first = select(func.min(_ROW.occurred_at)).where(own, _ROW.occurred_at >= last - longest)
    return tx.connection.scalar(first) or last, last


def periods(tx: Tx, agent_id: str, first: datetime, last: datetime, width: timedelta) -> list[Period]:
    """Each is a range of the index by time, which is much quicker than grouping the runs."""
    start: ColumnElement[Any] = func.generate_series(first, last, width).column_valued("start")
    starts = select(start.label("start")).subquery()
    totals = (
        select(func.count(), func.count(_ROW.reward), func.sum(_ROW.reward))
        .where(tx.owns(episodes, agent_id))
        .where(_ROW.occurred_at >= starts.c.start, _ROW.occurred_at < starts.c.start + width)
        .lateral()
    )
    query = select(starts, totals).join_from(starts, totals, true()).order_by(starts.c.start)
    return [
        Period(at, runs, Sample(labelled, total or 0.0))
        for at, runs, labelled, total in tx.connection.execute(query)
    ]
