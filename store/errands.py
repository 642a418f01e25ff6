"""Work that needs a workflow of its own. It is asked for in the transaction that calls for it, so none is lost."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import Connection, delete, func, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert

from afterwit.store.database import Tx
from afterwit.store.tables import errands

# An unfinished errand comes due again after a pause that grows by one step with each start.
_PAUSE_STEP = timedelta(minutes=1)
_MOST_STEPS = 15


class Kind(StrEnum):
    """The values are the names of the workflows."""

    canary = "Canary"
    curate = "Curate"
    deliver_webhook = "DeliverWebhook"
    erase_user = "EraseUser"
    evolve = "Evolve"


@dataclass(frozen=True)
class Errand:
    tenant_id: str
    agent_id: str
    kind: Kind
    subject: str
    """The id of what it is about, if that is not the agent."""
    asked: int = 1
    """How often it had been asked for when it was taken. `finish` leaves one that was asked for since."""

    @property
    def workflow_id(self) -> str:
        return "/".join(filter(None, (self.kind, self.tenant_id, self.agent_id, self.subject)))


_KEY = (errands.c.tenant_id, errands.c.agent_id, errands.c.kind, errands.c.subject)


def ask(tx: Tx, kind: Kind, agent_id: str, subject: str = "") -> None:
    """One that is asked for again while its workflow runs is done once more afterwards."""
    statement = insert(errands).values(tenant_id=tx.tenant_id, agent_id=agent_id, kind=kind, subject=subject)
    again = {"asked": errands.c.asked + 1, "due_at": func.now(), "starts": 0}
    tx.connection.execute(statement.on_conflict_do_update(constraint=errands.primary_key, set_=again))


def take_due(connection: Connection, limit: int) -> list[Errand]:
    """Each comes due again until it is finished, in case its workflow has failed or Temporal has lost it."""
    due = select(*_KEY).where(errands.c.due_at <= func.now()).order_by(errands.c.due_at).limit(limit)
    pause = _PAUSE_STEP * func.least(errands.c.starts + 1, _MOST_STEPS)
    rows = connection.execute(
        update(errands)
        .where(tuple_(*_KEY).in_(due.with_for_update(skip_locked=True)))
        .values(due_at=func.now() + pause, starts=errands.c.starts + 1)
        .returning(*_KEY, errands.c.asked)
    )
    return [Errand(tenant, agent, Kind(kind), subject, asked) for tenant, agent, kind, subject, asked in rows]


def finish(tx: Tx, errand: Errand) -> None:
    same = tuple_(*_KEY) == (tx.tenant_id, errand.agent_id, errand.kind, errand.subject)
    tx.connection.execute(delete(errands).where(same, errands.c.asked == errand.asked))
    # If it is still there it was asked for again. This run has to end before the next can start.
    tx.connection.execute(update(errands).where(same).values(due_at=func.now() + timedelta(seconds=2)))
