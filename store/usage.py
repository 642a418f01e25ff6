"""Tokens spent on the language model, by tenant, UTC day and purpose."""

from datetime import date

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from afterwit.models import DailyUsage
from afterwit.store.database import Tx
from afterwit.store.tables import usage


def lock_and_total(tx: Tx, day: date) -> int:
    """The day's tokens so far. The tenant's other spenders wait until this transaction ends."""
    tx.connection.execute(
        select(func.pg_advisory_xact_lock(func.hashtextextended(f"usage/{tx.tenant_id}", 0)))
    )
    total = select(func.sum(usage.c.input_tokens + usage.c.output_tokens)).where(
        tx.owns(usage), usage.c.day == day
    )
    return int(tx.connection.scalar(total) or 0)


def add(tx: Tx, day: date, purpose: str, **amounts: int) -> None:
    statement = insert(usage).values(tenant_id=tx.tenant_id, day=day, purpose=purpose, **amounts)
    sums = {name: usage.c[name] + amount for name, amount in amounts.items()}
    tx.connection.execute(statement.on_conflict_do_update(constraint=usage.primary_key, set_=sums))


def newest(tx: Tx, limit: int) -> list[DailyUsage]:
    query = select(usage).where(tx.owns(usage)).order_by(usage.c.day.desc(), usage.c.purpose).limit(limit)
    return [DailyUsage.model_validate(row, from_attributes=True) for row in tx.connection.execute(query)]


def after(tx: Tx, day: date) -> list[DailyUsage]:
    query = select(usage).where(tx.owns(usage), usage.c.day > day).order_by(usage.c.purpose)
    return [DailyUsage.model_validate(row, from_attributes=True) for row in tx.connection.execute(query)]
