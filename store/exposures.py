"""Which arm of which trial each recall was drawn for. With the recalls' rewards, these decide the trial."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Update, func, insert, select, update

from afterwit.learning.trials import Comparison, Sample
from afterwit.store.database import Tx
from afterwit.store.tables import exposures, recalls

HOLDOUT = "holdout"
# Like the recall that it belongs to, it does not wait for the disk.
_INSERT = insert(exposures).returning(func.set_config("synchronous_commit", "off", True))


class Arm(StrEnum):
    incumbent = "incumbent"
    candidate = "candidate"
    held_out = "held_out"
    treated = "treated"


class Exposure(NamedTuple):
    trial: str
    arm: Arm
    unit: str


def holdout_trial(rate: float) -> str:
    """Each rate is a trial of its own: pooled, the groups would differ in when they ran."""
    return f"{HOLDOUT}@{rate}"


def add(tx: Tx, recall_id: str, agent_id: str, drawn: Sequence[Exposure]) -> None:
    shared = {"tenant_id": tx.tenant_id, "agent_id": agent_id, "recall_id": recall_id}
    for exposure in drawn:
        tx.connection.execute(_INSERT, shared | exposure._asdict())


def relabel_recalls(tx: Tx, change: Update) -> None:
    """Makes a change to the labels of recalls, and gives their exposures the same rewards."""
    changed = change.returning(recalls.c.id, recalls.c.reward).cte()
    own = (tx.owns(exposures), exposures.c.recall_id == changed.c.id)
    tx.connection.execute(update(exposures).where(*own).values(reward=changed.c.reward))


def canaries_of(tx: Tx, recall_ids: Collection[str]) -> defaultdict[str, dict[str, Arm]]:
    """For each canary that any of the recalls took part in, their arms."""
    query = select(exposures.c.trial, exposures.c.recall_id, exposures.c.arm).where(
        tx.owns(exposures), exposures.c.recall_id.in_(recall_ids), ~exposures.c.trial.startswith(HOLDOUT)
    )
    arms: defaultdict[str, dict[str, Arm]] = defaultdict(dict)
    for trial, recall_id, arm in tx.connection.execute(query):
        arms[trial][recall_id] = Arm(arm)
    return arms


def compare(tx: Tx, trials: Collection[str], agent_id: str | None = None) -> dict[str, Comparison]:
    where = tx.owns(exposures, agent_id) & exposures.c.trial.in_(trials)
    samples = _samples(tx, where)

    def either(trial: str, *arms: Arm) -> Sample:
        return next((samples[trial, arm] for arm in arms if (trial, arm) in samples), Sample())

    return {
        trial: Comparison(
            either(trial, Arm.incumbent, Arm.held_out), either(trial, Arm.candidate, Arm.treated)
        )
        for trial in trials
    }


def last_holdout(tx: Tx, agent_id: str) -> str | None:
    query = select(exposures.c.trial).where(
        tx.owns(exposures, agent_id), exposures.c.trial.startswith(HOLDOUT)
    )
    return tx.connection.scalars(query.order_by(exposures.c.recall_id.desc()).limit(1)).first()


def _samples(tx: Tx, where: ColumnElement[bool]) -> dict[tuple[str, str], Sample]:
    """A unit counts once, with the mean of its labelled runs."""
    units = (
        select(exposures.c.trial, exposures.c.arm, func.avg(exposures.c.reward).label("reward"))
        .where(where, exposures.c.reward.is_not(None))
        .group_by(exposures.c.trial, exposures.c.arm, exposures.c.unit)
        .subquery()
    )
    groups = (units.c.trial, units.c.arm)
    rows = tx.connection.execute(select(*groups, func.count(), func.sum(units.c.reward)).group_by(*groups))
    return {(trial, arm): Sample(count, total) for trial, arm, count, total in rows}
