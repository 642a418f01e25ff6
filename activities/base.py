"""What all activities share. They take ids and give counts: history never holds users' text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from temporalio import activity

from afterwit.service import agents
from afterwit.service.core import Core

Counts = dict[str, int]

uninterrupted_activity = activity.defn(no_thread_cancel_exception=True)
"""Temporal cancels by raising inside the thread, which a step would take for a fault of the run at hand."""


@dataclass(frozen=True)
class AgentRef:
    tenant_id: str
    agent_id: str

    @property
    def workflow_id(self) -> str:
        return agents.workflow_id(self.tenant_id, self.agent_id)


class Activities:
    """Each public method of a subclass is an activity."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def all(self) -> list[Callable[..., Any]]:
        return [getattr(self, name) for name in vars(type(self)) if not name.startswith("_")]
