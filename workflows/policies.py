"""Where workflows run, how they are found, and how long their steps may take and retry."""

from datetime import timedelta
from typing import Any

from temporalio.common import (
    Priority,
    RetryPolicy,
    SearchAttributeKey,
    SearchAttributePair,
    TypedSearchAttributes,
)

from afterwit.activities.base import AgentRef
from afterwit.models import Lane

TASK_QUEUE = "afterwit"
MODEL_TASK_QUEUE = "afterwit-model"
TENANT = SearchAttributeKey.for_keyword("AfterwitTenant")
AGENT = SearchAttributeKey.for_keyword("AfterwitAgent")

_RETRY = RetryPolicy(
    initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=15), maximum_attempts=5
)
QUICK: dict[str, Any] = {"start_to_close_timeout": timedelta(seconds=20), "retry_policy": _RETRY}
"""For an activity that runs a query or two."""
BATCHED: dict[str, Any] = {
    "start_to_close_timeout": timedelta(minutes=15),
    "heartbeat_timeout": timedelta(seconds=30),
    "retry_policy": _RETRY,
}
"""For an activity that works through a slice, with a heartbeat after each batch."""
CONSULTING: dict[str, Any] = {
    "task_queue": MODEL_TASK_QUEUE,
    "start_to_close_timeout": timedelta(hours=1),
    "heartbeat_timeout": timedelta(seconds=10),
    "retry_policy": _RETRY,
}
"""For an activity that may call the language model. The call has its own, shorter, timeout."""
_LONGEST_BACK_OFF = timedelta(minutes=4)


def back_off(first: timedelta, failures_in_a_row: int) -> timedelta:
    return min(first * (1 << min(failures_in_a_row - 1, 10)), _LONGEST_BACK_OFF)


def search_attributes(agent: AgentRef) -> TypedSearchAttributes:
    return TypedSearchAttributes(
        [SearchAttributePair(TENANT, agent.tenant_id), SearchAttributePair(AGENT, agent.agent_id)]
    )


def priority(agent: AgentRef, lane: Lane = Lane.live, *, is_under_way: bool = False) -> Priority:
    """Live work goes first, then a cycle that is under way, and otherwise tenants take turns.

    Were all cycles to advance together, each would take as long as all, and leave the runs that came meanwhile.
    """
    return Priority(priority_key=(2 if lane is Lane.live else 4) - is_under_way, fairness_key=agent.tenant_id)
