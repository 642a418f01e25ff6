"""The scheduled sweep: it finds work that a lost nudge left or that is due, restores schedules and applies retention."""

import asyncio
from collections import Counter
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from afterwit.activities.backfill import BackfillActivities
from afterwit.activities.curation import CurationActivities
from afterwit.activities.learning import AgentRef, Counts, LearningActivities
from afterwit.activities.retention import RetentionActivities
from afterwit.workflows.agent_learning import SUMMARY, AgentLearning
from afterwit.workflows.policies import QUICK, priority, search_attributes
from afterwit.workflows.progress import Progress
from afterwit.workflows.reembed import reembed_if_due

# Each takes up to ten seconds, and a sweep that lasts over a minute puts off the next.
RETENTION_ROUNDS = 4


@workflow.defn
class Upkeep:
    @workflow.run
    async def run(self) -> Counts:
        agents = await workflow.execute_activity_method(
            LearningActivities.find_agents_with_work, summary="Find agents with runs that wait", **QUICK
        )
        await asyncio.gather(*map(nudge, agents))
        await reembed_if_due()
        restored = await workflow.execute_activity_method(
            BackfillActivities.restore_schedules, summary="Restore lost backfill schedules", **QUICK
        )
        due = await workflow.execute_activity_method(
            CurationActivities.ask_for_due_curation, summary="Have agents curated that are due", **QUICK
        )
        tidied = await workflow.execute_activity_method(
            LearningActivities.tidy_traces, summary="Settle quiet traces; purge old ones", **QUICK
        )
        expired = await expire_old()
        return {"agents_nudged": len(agents), "agents_to_curate": due, **restored, **tidied, **expired}


async def expire_old() -> Counts:
    total: Counter[str] = Counter()
    for _ in range(RETENTION_ROUNDS):
        expired = await workflow.execute_activity_method(
            RetentionActivities.apply_retention, summary="Take out what is too old to keep", **QUICK
        )
        if not expired:
            break
        total.update(expired)
    return dict(total)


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
                id=agent.workflow_id,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
                search_attributes=search_attributes(agent),
                priority=priority(agent),
                static_summary=SUMMARY,
            )
