"""One row for each run and each block that it used. Counts and rates are derived from these."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, any_, bindparam, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.labels import Label
from afterwit.store.database import Tx
from afterwit.store.tables import HARMED, evidence


@dataclass(frozen=True, slots=True)
class Use:
    episode_id: str
    block_id: str
    rule_ids: Sequence[str]
    label: Label | None


@dataclass(slots=True)
class Tally:
    uses: int = 0
    labelled: int = 0
    total_reward: float = 0.0
    rule_uses: Counter[str] = field(default_factory=Counter)
    helped: Counter[str] = field(default_factory=Counter)
    harmed: Counter[str] = field(default_factory=Counter)


def put(tx: Tx, agent_id: str, uses: Sequence[Use]) -> None:
    """A later label replaces the earlier one, and the marks that were given under it."""
    if not uses:
        return
    statement = insert(evidence)
    later = statement.excluded
    is_relabelled = evidence.c.reward.is_distinct_from(later.reward)
    marks = {
        name: case((is_relabelled, later[name]), else_=evidence.c[name]) for name in ("helped", "harmed")
    }
    tx.connection.execute(
        statement.on_conflict_do_update(
            constraint=evidence.primary_key,
            set_={"reward": later.reward, "label_source": later.label_source, **marks},
        ),
        [
            {
                "tenant_id": tx.tenant_id,
                "agent_id": agent_id,
                "episode_id": use.episode_id,
                "block_id": use.block_id,
                "rule_ids": use.rule_ids,
                "reward": use.label and use.label.reward,
                "label_source": use.label and use.label.source,
            }
            for use in uses
        ],
    )


def relabel(tx: Tx, episode_id: str, label: Label) -> None:
    where = (tx.owns(evidence), evidence.c.episode_id == episode_id)
    tx.connection.execute(
        update(evidence).where(*where).values(reward=label.reward, label_source=label.source)
    )


def set_marks(tx: Tx, episode_id: str, skill_id: str, *, helped: list[str], harmed: list[str]) -> None:
    where = (tx.owns(evidence), evidence.c.episode_id == episode_id, evidence.c.block_id == skill_id)
    tx.connection.execute(update(evidence).where(*where).values(helped=helped, harmed=harmed))


def skills_used(tx: Tx, episode_ids: Sequence[str]) -> list[Use]:
    query = select(evidence).where(
        tx.owns(evidence), evidence.c.episode_id.in_(episode_ids), evidence.c.block_id.startswith("skl_")
    )
    return [Use(row.episode_id, row.block_id, row.rule_ids, None) for row in tx.connection.execute(query)]


def blamed_skills(tx: Tx, agent_id: str) -> list[str]:
    return list(
        tx.connection.scalars(
            select(evidence.c.block_id).where(tx.owns(evidence, agent_id), HARMED).distinct()
        )
    )


def _marks(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """As one text for the group: grouping by marks would give a row for each combination of them."""
    return func.string_agg(func.array_to_string(column, " "), " ").filter(func.cardinality(column) > 0)


_TALLY = (
    select(
        evidence.c.block_id,
        evidence.c.rule_ids,
        func.count(),
        func.count(evidence.c.reward),
        func.sum(evidence.c.reward),
        _marks(evidence.c.helped),
        _marks(evidence.c.harmed),
    )
    .where(
        evidence.c.tenant_id == bindparam("tenant_id"),
        evidence.c.block_id == any_(bindparam("block_ids", type_=evidence.c.rule_ids.type)),
    )
    .group_by(evidence.c.block_id, evidence.c.rule_ids)
)


def tally(tx: Tx, block_ids: Sequence[str]) -> defaultdict[str, Tally]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    rows = tx.connection.execute(_TALLY, {"tenant_id": tx.tenant_id, "block_ids": list(block_ids)})
    for block_id, rule_ids, uses, labelled, total_reward, helped, harmed in rows.all():
        block = tallies[block_id]
        block.uses += uses
        block.labelled += labelled
        block.total_reward += total_reward or 0.0
        block.rule_uses.update(dict.fromkeys(rule_ids, uses))
        for counter, marks in ((block.helped, helped), (block.harmed, harmed)):
            if marks:
                counter.update(marks.split())
    return tallies
