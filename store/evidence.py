"""One row for each run and each block that it used. Counts and rates are derived from these."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import any_, bindparam, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.learning.digests import digest
from afterwit.learning.labels import Label
from afterwit.store.database import Tx
from afterwit.store.tables import HARMED, MARKED, evidence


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
                "rules_key": digest(*use.rule_ids),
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


_OWN = evidence.c.tenant_id == bindparam("tenant_id")
_WANTED = _OWN & (evidence.c.block_id == any_(bindparam("block_ids", type_=evidence.c.rule_ids.type)))
_TOTALS = (
    select(
        evidence.c.block_id,
        evidence.c.rules_key,
        func.count(),
        func.count(evidence.c.reward),
        func.sum(evidence.c.reward),
    )
    .where(_WANTED)
    .group_by(evidence.c.block_id, evidence.c.rules_key)
    .subquery()
)
_ITS_RULES = (
    select(evidence.c.rule_ids)
    .where(_OWN, evidence.c.block_id == _TOTALS.c.block_id, evidence.c.rules_key == _TOTALS.c.rules_key)
    # In the index's order, or Postgres may hope to come across one sooner in the table.
    .order_by(evidence.c.agent_id, evidence.c.reward)
    .limit(1)
)
_USES = select(_TOTALS, _ITS_RULES.scalar_subquery())
# As one text for each block: grouping by marks would give a row for each combination of them.
_MARKS = (
    select(
        evidence.c.block_id,
        *(
            func.string_agg(func.array_to_string(marks, " "), " ")
            for marks in (evidence.c.helped, evidence.c.harmed)
        ),
    )
    .where(_WANTED, MARKED)
    .group_by(evidence.c.block_id)
)


def tally(tx: Tx, block_ids: Sequence[str]) -> defaultdict[str, Tally]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    wanted = {"tenant_id": tx.tenant_id, "block_ids": list(block_ids)}
    for block_id, _, uses, labelled, total_reward, rule_ids in tx.connection.execute(_USES, wanted).all():
        block = tallies[block_id]
        block.uses += uses
        block.labelled += labelled
        block.total_reward += total_reward or 0.0
        block.rule_uses.update(dict.fromkeys(rule_ids, uses))
    for block_id, helped, harmed in tx.connection.execute(_MARKS, wanted).all():
        tallies[block_id].helped.update(helped.split())
        tallies[block_id].harmed.update(harmed.split())
    return tallies
