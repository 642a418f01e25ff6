"""The steps that build packs, and the one that stores the caps on them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from temporalio import activity

from afterwit.activities.base import Activities, AgentRef, uninterrupted_activity
from afterwit.models import AgentSettings
from afterwit.retrieval.embedder import RememberingEmbedder
from afterwit.service import agents, users
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.packs.building import WINDOW
from afterwit.service.packs.materializing import Grant, Materialized, materialize
from afterwit.store.errands import Errand

_HEARTBEAT_SECONDS = 5


class PackActivities(Activities):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        # One cycle's labels are mostly the last one's. The first build after a restart embeds them all again.
        self._embedder = RememberingEmbedder(core.embedder, size=5 * WINDOW)

    @uninterrupted_activity
    def materialize_pack(self, grant: Grant) -> Materialized:
        with _heartbeating():
            return materialize(self._core, grant, self._embedder)

    @uninterrupted_activity
    def retrain_after_erasure(self, errand: Errand) -> Materialized:
        with _heartbeating():
            return users.retrain(self._core, errand)

    @activity.defn
    def save_settings(self, agent: AgentRef, changes: dict[str, Any]) -> AgentSettings:
        caller = Caller(agent.tenant_id, "workflow-update")
        return agents.change_settings(
            self._core, caller, agent.agent_id, AgentSettings.model_validate(changes)
        )


@contextmanager
def _heartbeating() -> Iterator[None]:
    """Training is one long call. On a busy machine it would outlast the heartbeat timeout at every attempt."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            activity.heartbeat()

    threading.Thread(target=copy_context().run, args=[beat], daemon=True).start()
    try:
        yield
    finally:
        done.set()
