"""What becomes of a call to the model that fails: its work waits, is tried again, or is set aside."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from afterwit.llm.model import BudgetSpentError, LanguageModel
from afterwit.llm.providers import BadReplyError, ModelUnavailableError
from afterwit.llm.slots import ShareInUseError
from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.service.core import Core
from afterwit.store import agents, consultations
from afterwit.store.database import DatabaseUnavailableError

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5


@dataclass(frozen=True)
class Batch:
    """Episodes or memories of one user, for one call. A call never sees two users' text."""

    tenant_id: str
    agent_id: str
    ids: list[str]
    after_probe: bool = False
    """The provider has just answered a probe, so even an outage now is more likely this batch's doing."""


@dataclass
class Result:
    counts: dict[str, int] = field(default_factory=dict)
    failure: str | None = None
    is_outage: bool = False


Work = Callable[[Core, LanguageModel, Batch], Counter[str]]


def attempt(core: Core, batch: Batch, work: Work) -> Result:
    if core.model is None:
        return _count(core, batch, "this worker has no language model", give_up_at=1)
    try:
        return Result(dict(work(core, core.model, batch)))
    except BudgetSpentError as error:
        return Result(failure=str(error), is_outage=True)
    except ShareInUseError as error:
        return Result(failure=error.reason)
    except ModelUnavailableError as error:
        if batch.after_probe and error.retry_after is None:
            return Result(_count(core, batch, error.reason).counts, error.reason, is_outage=True)
        return Result(failure=error.reason, is_outage=True)
    except BadReplyError as error:
        with core.database.autocommit(batch.tenant_id) as tx:
            is_last = consultations.most_attempts(tx, batch.ids) + 1 >= MAX_ATTEMPTS
        # A gateway that answers everything with rubbish is an outage, and no fault of these runs.
        if is_last and (outage := probe(core, batch.tenant_id)).failure:
            return outage
        return _count(core, batch, error.reason)
    except (DatabaseUnavailableError, EmbedderUnavailableError):
        raise
    except Exception as error:
        logger.error("Failed on %s:\n%s", batch.ids, "".join(traceback.format_tb(error.__traceback__)))
        return _count(core, batch, f"failed with {type(error).__name__}")


def probe(core: Core, tenant_id: str) -> Result:
    """While the provider is down, only this tiny request is sent."""
    try:
        if core.model:
            with suppress(BadReplyError):
                core.model.probe(tenant_id)
    except (ModelUnavailableError, BudgetSpentError) as error:
        return Result(failure=str(error), is_outage=True)
    return Result()


def _count(core: Core, batch: Batch, reason: str, give_up_at: int = MAX_ATTEMPTS) -> Result:
    with core.database.transaction(batch.tenant_id) as tx:
        set_aside = consultations.count_attempt(tx, batch.ids, reason, give_up_at=give_up_at)
        if set_aside:
            agents.note_failure(tx, batch.agent_id, f"{set_aside[0]} was set aside: {reason}")
            return Result({"set_aside": len(set_aside)})
    return Result(failure=reason)


def batches(waiting: Sequence[consultations.Waiting], *, items: int, size: int) -> list[list[str]]:
    """Groups by user. One that has failed goes alone, so that it cannot take others down with it."""
    groups: list[list[consultations.Waiting]] = []
    open_groups: dict[str, list[consultations.Waiting]] = {}
    for each in waiting:
        group = open_groups.get(each.user_id)
        if (
            each.attempts
            or group is None
            or len(group) >= items
            or sum(w.size for w in group) + each.size > size
        ):
            groups.append(group := [])
            if not each.attempts:
                open_groups[each.user_id] = group
        group.append(each)
    return [[each.id for each in group] for group in groups]
