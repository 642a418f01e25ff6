"""How learning is doing, over all tenants. It holds counts and times, and names no one."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnExpressionArgument, Connection, FromClause, extract, func, select

from afterwit.models import DailyUsage, DeliveryStatus, Lane
from afterwit.store.records import Stage
from afterwit.store.tables import (
    AWAITS_MODEL,
    PENDING,
    SET_ASIDE_BY_MODEL,
    agents,
    deliveries,
    episodes,
    errands,
    memories,
    recalls,
    usage,
)

RECENTLY = timedelta(minutes=15)


@dataclass(frozen=True)
class Vitals:
    backlog: dict[str, int]
    lag_seconds: dict[str, float]
    overdue_seconds: float
    """How long ago retention should have taken the oldest text."""
    failures: dict[str, int]
    spent_today: list[DailyUsage]


def read(connection: Connection, retention_days: int) -> Vitals:
    def count(table: FromClause, *where: ColumnExpressionArgument[bool]) -> int:
        return connection.execute(select(func.count()).select_from(table).where(*where)).scalar_one()

    waiting = {
        **{lane.value: (PENDING, episodes.c.lane == lane) for lane in Lane},
        "model": (AWAITS_MODEL,),
    }
    oldest = func.coalesce(extract("epoch", func.now() - func.min(episodes.c.queued_at)), 0)
    queues = {
        name: connection.execute(select(func.count(), oldest).where(*where)).one()
        for name, where in waiting.items()
    }
    return Vitals(
        backlog={
            **{name: runs for name, (runs, _) in queues.items()},
            "memories": count(memories, AWAITS_MODEL),
            "packs": count(agents, agents.c.packs_asked > agents.c.packs_answered),
            "errands": count(errands),
        },
        lag_seconds={name: float(seconds) for name, (_, seconds) in queues.items()},
        overdue_seconds=_overdue_seconds(connection, retention_days) if retention_days else 0,
        failures={
            "runs_set_aside": count(episodes, episodes.c.stage == Stage.set_aside)
            + count(episodes, SET_ASIDE_BY_MODEL),
            "memories_set_aside": count(memories, SET_ASIDE_BY_MODEL),
            "agents_failed_recently": count(agents, agents.c.failed_at > func.now() - RECENTLY),
            "webhooks_given_up": count(deliveries, deliveries.c.status == DeliveryStatus.failed),
        },
        spent_today=_spent_today(connection),
    )


def _overdue_seconds(connection: Connection, retention_days: int) -> float:
    oldest = (select(func.min(table.c.kept_since)).scalar_subquery() for table in (episodes, recalls))
    overdue = extract("epoch", func.now() - func.least(*oldest) - timedelta(days=retention_days))
    return float(connection.execute(select(func.greatest(overdue, 0))).scalar_one())


def _spent_today(connection: Connection) -> list[DailyUsage]:
    sums = (func.sum(usage.c[name]).label(name) for name in ("calls", "input_tokens", "output_tokens"))
    query = select(usage.c.day, usage.c.purpose, *sums).where(usage.c.day == datetime.now(UTC).date())
    rows = connection.execute(query.group_by(usage.c.day, usage.c.purpose))
    return [DailyUsage.model_validate(row, from_attributes=True) for row in rows]
