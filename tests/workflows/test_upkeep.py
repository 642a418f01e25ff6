from datetime import timedelta

from afterwit.models import Lane
from afterwit.workflows.registry import UPKEEP_SCHEDULE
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
