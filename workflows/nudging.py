"""How an agent's `AgentLearning` is woken or started."""

from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from afterwit.activities.base import AgentRef
from afterwit.workflows.agent_learning import AgentLearning
from afterwit.workflows.policies import priority, search_attributes
from afterwit.workflows.progress import Progress


def start_options(agent: AgentRef) -> dict[str, Any]:
    """What the API and another workflow both start it with."""
    return {
        "id": agent.workflow_id,
        "search_attributes": search_attributes(agent),
        "priority": priority(agent),
        "static_summary": "Learns from one agent's runs: waits for a lull, then takes live runs before backfill",
    }


async def nudge(agent: AgentRef, *, urgent: bool = False) -> None:
    """Wakes an agent's `AgentLearning` from another workflow, or starts one that outlives that workflow."""
    learning = workflow.get_external_workflow_handle(agent.workflow_id)
    try:
        await learning.signal(AgentLearning.nudge, urgent)
    except FailureError:  # It is not running.
        if workflow.cancellation_reason() is not None:
            raise
        with suppress(WorkflowAlreadyStartedError):
            await workflow.start_child_workflow(
                AgentLearning.run,
                Progress(agent, draining=True, draining_live=True),
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
                **start_options(agent),
            )
