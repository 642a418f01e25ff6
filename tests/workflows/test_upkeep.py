from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.worker import Worker

from afterwit.models import Lane
from afterwit.runtime.namespace import UPKEEP_SCHEDULE
from afterwit.workflows.upkeep import RETENTION_ROUNDS, expire_old
from tests.api.packs_support import backdate
from tests.server import eventually


async def test_the_sweep_is_scheduled_every_minute(agent):
    schedule = (await agent.temporal.get_schedule_handle(UPKEEP_SCHEDULE).describe()).schedule
    assert [interval.every for interval in schedule.spec.intervals] == [timedelta(minutes=1)]
    assert (schedule.action.workflow, schedule.state.paused) == ("Upkeep", False)


async def test_the_sweep_wakes_a_workflow_whose_nudge_was_lost(agent):
    await agent.start()
    agent.store()

    await agent.sweep()

    assert (await agent.settled()).totals["runs"] == 1


async def test_the_sweep_starts_a_workflow_that_does_not_exist(agent):
    agent.store(1, Lane.live)
    agent.store(2, Lane.backfill)

    await agent.sweep()

    assert (await agent.settled()).totals["runs"] == 3


async def test_the_sweep_replaces_a_workflow_that_was_terminated(agent):
    await (await agent.start()).terminate()
    agent.store()

    await agent.sweep()

    assert (await agent.settled()).totals["runs"] == 1


async def test_the_sweep_applies_retention(server, agent, tenant):
    episode_id = tenant.record("Book a flight")
    tenant.learn()
    backdate(server, tenant, "episodes", "kept_since", 91)

    await agent.sweep()

    eventually(lambda: tenant.episode(episode_id)["task"] is None)


@workflow.defn(sandboxed=False)
class Expiring:
    @workflow.run
    async def run(self) -> dict[str, int]:
        return await expire_old()


@pytest.mark.parametrize(("due", "taken"), [(0, 0), (2, 2), (RETENTION_ROUNDS + 1, RETENTION_ROUNDS)])
async def test_retention_goes_on_while_more_is_due_but_leaves_time_for_the_next_sweep(agent, due, taken):
    rounds, queue = iter([{"expired_recalls": 1}] * due), agent.ref.tenant_id

    @activity.defn
    async def apply_retention() -> dict[str, int]:
        return next(rounds, {})

    async with Worker(agent.temporal, task_queue=queue, workflows=[Expiring], activities=[apply_retention]):
        counts = await agent.temporal.execute_workflow(Expiring.run, id=queue, task_queue=queue)

    assert counts.get("expired_recalls", 0) == taken
