"""Weighs a running canary, and ends it once its runs have decided."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from afterwit.learning.trials import MAX_AGE, Comparison, Verdict, account, verdict
from afterwit.service.core import Core
from afterwit.service.skills.changes import end_canary
from afterwit.store import experiments, exposures, scopes, skills
from afterwit.store.database import Tx
from afterwit.store.experiments import Status, StoredExperiment
from afterwit.store.scopes import ScopeKey


@dataclass(frozen=True)
class Standing:
    status: Status
    account: str
    seconds_left: float = 0


def weigh(core: Core, tenant_id: str, experiment_id: str) -> Standing:
    with core.database.transaction(tenant_id) as tx:
        experiment = experiments.get(tx, experiment_id)
        if experiment and experiment.status == "running":
            arms, ended = _verdict(tx, experiment)
            if ended is None:
                left = experiment.created_at + MAX_AGE - datetime.now(UTC)
                return Standing("running", account(arms), left.total_seconds())
            _end(core, tx, experiment, ended)
            experiment = experiments.get(tx, experiment_id)
    if experiment is None:
        return Standing("expired", "The skill or its change was deleted.")
    return Standing(experiment.status, experiment.reason or "")


def wake_decided(tx: Tx, recall_ids: Collection[str]) -> None:
    """Wakes the workflow of each canary that the runs of these recalls have brought to a verdict."""
    for experiment_id in sorted(exposures.canaries_of(tx, recall_ids)) if recall_ids else ():
        experiment = experiments.get(tx, experiment_id)
        if experiment and experiment.status == "running" and _verdict(tx, experiment)[1]:
            experiments.wake(tx, experiment.agent_id, experiment_id)


def _verdict(tx: Tx, experiment: StoredExperiment) -> tuple[Comparison, Verdict | None]:
    arms = exposures.compare(tx, [experiment.id])[experiment.id]
    return arms, verdict(arms, datetime.now(UTC) - experiment.created_at)


def _end(core: Core, tx: Tx, experiment: StoredExperiment, ended: Verdict) -> None:
    revision = scopes.advance_one(tx, ScopeKey(experiment.agent_id))
    skill = skills.get(tx, experiment.skill_id)
    # Before the lock was ours, a reviewer may have ended this canary and so started the next.
    if skill and skill.candidate and skill.candidate.experiment_id == experiment.id:
        end_canary(core, tx, skill, revision, *ended)
