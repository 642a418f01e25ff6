"""Weighs a running canary, and ends it once its runs have decided."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from afterwit.learning.trials import MAX_AGE, Comparison, Verdict, account, verdict
from afterwit.service.core import Core
from afterwit.service.skills.changes import end_canary
from afterwit.store import canaries, exposures, scopes, skills
from afterwit.store.canaries import Status, StoredCanary
from afterwit.store.database import Tx
from afterwit.store.scopes import ScopeKey


@dataclass(frozen=True)
class Standing:
    status: Status
    account: str
    seconds_left: float = 0


def weigh(core: Core, tenant_id: str, canary_id: str) -> Standing:
    with core.database.transaction(tenant_id) as tx:
        canary = canaries.get(tx, canary_id)
        if canary and canary.status == "running":
            arms, ended = _verdict(tx, canary)
            if ended is None:
                left = canary.created_at + MAX_AGE - datetime.now(UTC)
                return Standing("running", account(arms), left.total_seconds())
            _end(core, tx, canary, ended)
            canary = canaries.get(tx, canary_id)
    if canary is None:
        return Standing("expired", "The skill or its change was deleted.")
    return Standing(canary.status, canary.reason or "")


def wake_decided(tx: Tx, recall_ids: Collection[str]) -> None:
    """Wakes the workflow of each canary that the runs of these recalls have brought to a verdict."""
    for canary_id in sorted(exposures.canaries_of(tx, recall_ids)) if recall_ids else ():
        canary = canaries.get(tx, canary_id)
        if canary and canary.status == "running" and _verdict(tx, canary)[1]:
            canaries.wake(tx, canary.agent_id, canary_id)


def _verdict(tx: Tx, canary: StoredCanary) -> tuple[Comparison, Verdict | None]:
    arms = exposures.compare(tx, [canary.id])[canary.id]
    return arms, verdict(arms, datetime.now(UTC) - canary.created_at)


def _end(core: Core, tx: Tx, canary: StoredCanary, ended: Verdict) -> None:
    revision = scopes.advance_one(tx, ScopeKey(canary.agent_id))
    skill = skills.get(tx, canary.skill_id)
    # Before the lock was ours, a reviewer may have ended this canary and so started the next.
    if skill and skill.candidate and skill.candidate.canary_id == canary.id:
        end_canary(core, tx, skill, revision, *ended)
