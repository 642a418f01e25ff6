"""The scheduled sweep: it finds whatever work a lost nudge left in Postgres."""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from afterwit.activities.learning import AgentRef, Counts, LearningActivities
from afterwit.workflows.agent_learning import SUMMARY, AgentLearning
from afterwit.workflows.policies import QUICK, priority, search_attributes
from afterwit.workflows.progress import Progress
from afterwit.workflows.reembed import reembed_if_due


@workflow.defn
class Upkeep:
    @workflow.run
    async def run(self) -> Counts:
        agents = await workflow.execute_activity_method(
            LearningActivities.find_agents_with_work, summary="Find agents with runs that wait", **QUICK
        )
        await asyncio.gather(*map(_nudge, agents))
        await reembed_if_due()
        return {"agents_nudged": len(agents)}


async def _nudge(agent: AgentRef) -> None:
    learning = workflow.get_external_workflow_handle(agent.workflow_id)
    try:
        await learning.signal(AgentLearning.nudge, False)
    except FailureError:  # It is not running.
        with suppress(WorkflowAlreadyStartedError):
            await workflow.start_child_workflow(
                AgentLearning.run,
                Progress(agent, draining=True, draining_live=True),
                id=agent.workflow_id,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                search_attributes=search_attributes(agent),
                priority=priority(agent),
                static_summary=SUMMARY,
            )
