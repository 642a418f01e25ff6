from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, func, select, union, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.models import AgentSettings
from afterwit.models.fields import SHARED_AGENT
from afterwit.store.database import Tx
from afterwit.store.tables import AWAITS_MODEL, PENDING, agents, episodes, memories, scopes


@dataclass(frozen=True, slots=True)
class StoredAgent:
    last_cycle_at: datetime | None = None
    failure_reason: str | None = None
    failed_at: datetime | None = None
    waiting_for: str | None = None
    packs_asked: int = 0
    packs_answered: int = 0
    last_trained_at: datetime | None = None
    vetoed_ops: Sequence[str] = ()
    settings: AgentSettings = field(default_factory=AgentSettings)

    @property
    def is_pack_due(self) -> bool:
        return self.packs_asked > self.packs_answered


def get(tx: Tx, agent_id: str) -> StoredAgent:
    """An agent needs no creation step, so one with no row has the defaults."""
    columns = (agents.c[name] for name in StoredAgent.__dataclass_fields__)
    row = tx.connection.execute(select(*columns).where(tx.owns(agents, agent_id))).first()
    return StoredAgent(*row or ())


def ids(tx: Tx, *, limit: int, after: str | None) -> list[str]:
    known = union(
        select(agents.c.agent_id).where(tx.owns(agents)),
        select(scopes.c.agent_id).where(tx.owns(scopes), scopes.c.agent_id != SHARED_AGENT),
        select(episodes.c.agent_id).where(tx.owns(episodes), PENDING),
    ).subquery()
    query = select(known).where(known.c.agent_id > (after or "")).order_by(known.c.agent_id).limit(limit)
    return list(tx.connection.scalars(query))


def note_cycle(tx: Tx, agent_id: str) -> None:
    _put(tx, agent_id, last_cycle_at=func.now())


def note_failure(tx: Tx, agent_id: str, reason: str) -> None:
    _put(tx, agent_id, failure_reason=reason, failed_at=func.now())


def ask_for_pack(tx: Tx, agent_id: str) -> None:
    """In the transaction that changes what a pack is built from, so that no change is missed."""
    statement = insert(agents).values(tenant_id=tx.tenant_id, agent_id=agent_id, packs_asked=1)
    asked = {"packs_asked": agents.c.packs_asked + 1}
    tx.connection.execute(statement.on_conflict_do_update(constraint=agents.primary_key, set_=asked))


def answer_for_pack(tx: Tx, agent_id: str, asked: int, *, trained_at: datetime | None = None) -> None:
    values = {
        "packs_answered": func.greatest(agents.c.packs_answered, asked),
        "last_trained_at": trained_at or agents.c.last_trained_at,
    }
    tx.connection.execute(update(agents).where(tx.owns(agents, agent_id)).values(values))


def set_vetoed_ops(tx: Tx, agent_id: str, keys: list[str]) -> None:
    _put(tx, agent_id, vetoed_ops=keys)


def with_work(connection: Connection, limit: int) -> list[tuple[str, str]]:
    waiting = union(
        select(agents.c.tenant_id, agents.c.agent_id).where(agents.c.packs_asked > agents.c.packs_answered),
        select(episodes.c.tenant_id, episodes.c.agent_id).where(PENDING),
        *(select(table.c.tenant_id, table.c.agent_id).where(AWAITS_MODEL) for table in (episodes, memories)),
    ).subquery()
    # At random, so that no agent is always beyond the limit.
    rows = connection.execute(select(waiting).order_by(func.random()).limit(limit))
    return [(tenant_id, agent_id) for tenant_id, agent_id in rows]


def note_waiting(tx: Tx, agent_id: str, reason: str | None) -> None:
    _put(tx, agent_id, waiting_for=reason)


def change_settings(tx: Tx, agent_id: str, changes: dict[str, object]) -> AgentSettings:
    _put(tx, agent_id, tenant_id=tx.tenant_id)  # Locks the row, so that two changes cannot undo each other.
    settings = get(tx, agent_id).settings.model_copy(update=changes)
    _put(tx, agent_id, settings=settings)
    return settings


def _put(tx: Tx, agent_id: str, **values: object) -> None:
    statement = insert(agents).values({"tenant_id": tx.tenant_id, "agent_id": agent_id, **values})
    tx.connection.execute(statement.on_conflict_do_update(constraint=agents.primary_key, set_=values))
