"""Sending an agent's history through learning again, a page at a time."""

from dataclasses import dataclass
from datetime import timedelta

from afterwit.learning.digests import digest
from afterwit.models import BackfillIn, BackfillScheduleIn
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError
from afterwit.store import agents, backfill
from afterwit.store.backfill import Cursor, Window

TEMPORAL_PREFIX = "backfill/"
_COUNTED_AT_MOST = 10_000


@dataclass(frozen=True)
class Survey:
    window: Window
    runs: int


@dataclass(frozen=True)
class Pass:
    """One backfill over its window, at the page that follows `after`."""

    tenant_id: str
    request: BackfillIn
    window: Window
    after: Cursor | None


@dataclass(frozen=True)
class SentPage:
    runs: int
    last: Cursor | None


@dataclass(frozen=True)
class Backlog:
    runs: int
    waiting_for: str | None


def backfill_id(request: BackfillIn) -> str:
    """The same work has the same id, so that asking for it while it runs starts no second pass."""
    return f"bf_{digest(request.model_dump_json(exclude={'page_size'}, exclude_defaults=True))[:16]}"


def temporal_id(tenant_id: str, own_id: str) -> str:
    """Of a backfill or a schedule. A tenant id has no `/`, so no id can name another tenant's."""
    return f"{TEMPORAL_PREFIX}{tenant_id}/{own_id}"


def require_consent(core: Core, request: BackfillIn | BackfillScheduleIn) -> None:
    if core.model and not request.use_model:
        raise ConflictError(
            "A language model is configured, and would read these runs, which spends tokens. "
            "Allow that with `use_model` (--use-model)."
        )


def survey(core: Core, tenant_id: str, request: BackfillIn) -> Survey:
    with core.database.autocommit(tenant_id) as tx:
        now = backfill.now(tx)
        window = Window(request.since, request.until, now)
        if request.last_hours:
            window = Window(now - timedelta(hours=request.last_hours), now, now)
        return Survey(window, backfill.count(tx, request.agent_id, window))


def send_page(core: Core, pass_: Pass) -> SentPage:
    """A repeat gives the same page, and leaves alone what has been learned since the pass began."""
    request = pass_.request
    require_consent(core, request)  # A schedule may be older than the model.
    with core.database.autocommit(pass_.tenant_id) as tx:
        page = backfill.page(tx, request.agent_id, pass_.window, pass_.after, request.page_size)
        backfill.learn_again(tx, [each.episode_id for each in page], learned_before=pass_.window.opened_at)
    return SentPage(len(page), page[-1] if page else None)


def backlog(core: Core, tenant_id: str, agent_id: str) -> Backlog:
    with core.database.autocommit(tenant_id) as tx:
        runs = backfill.count_waiting(tx, agent_id, at_most=_COUNTED_AT_MOST)
        agent = agents.get(tx, agent_id)
    waiting_for = "the agent's learning is paused" if agent.settings.paused else agent.waiting_for
    return Backlog(runs, waiting_for if runs else None)


def count_set_aside(core: Core, pass_: Pass) -> int:
    with core.database.autocommit(pass_.tenant_id) as tx:
        return backfill.count_set_aside(tx, pass_.request.agent_id, pass_.window)
