import psutil
import pytest
from temporalio.exceptions import ApplicationError

from afterwit.activities.backfill import BackfillActivities, unless_missing
from afterwit.models import BackfillIn, BackfillScheduleIn, Lane
from afterwit.service import backfill
from afterwit.store.backfill import StoredSchedule
from afterwit.workflows.backfill import Backfill, as_temporal_schedule, start_options
from tests.server import eventually
from tests.workflows.support import until, users_words_in

SCHEDULES = "/v1/backfill-schedules"
YEARLY = {"agent_id": "default", "cron": "0 0 1 1 *", "last_hours": 24}


async def start(agent, **fields):
    request = BackfillIn(agent_id="default", **fields)
    return await agent.temporal.start_workflow(
        Backfill.run, **start_options(agent.ref.tenant_id, "bf", request)
    )


def first_page(agent):
    request = BackfillIn(agent_id="default")
    window = backfill.survey(agent.services.core, agent.ref.tenant_id, request).window
    return backfill.Pass(agent.ref.tenant_id, request, window, after=None)


def schedule_handle(agent, schedule_id):
    return agent.temporal.get_schedule_handle(backfill.temporal_id(agent.ref.tenant_id, schedule_id))


async def test_each_page_is_a_run_at_low_priority_whose_history_holds_no_users_text(agent, tenant):
    agent.store(3)
    tenant.learn()
    await agent.workflow.terminate()

    handle = await start(agent, page_size=2)
    ended = await handle.result()

    histories = [
        await agent.temporal.get_workflow_handle(handle.id, run_id=run_id).fetch_history()
        for run_id in (handle.first_execution_run_id, None)
    ]
    starts = [each.events[0].workflow_execution_started_event_attributes for each in histories]
    assert starts[1].continued_execution_run_id == handle.first_execution_run_id
    assert [each.priority.priority_key for each in starts] == [4, 4]
    assert ended.done == (await agent.settled()).totals["runs"] == 3
    assert await handle.query(Backfill.progress) == ended
    assert users_words_in(histories) == []


async def test_runs_that_were_set_aside_are_tried_again(agent, tenant):
    agent.store(2)
    with agent.failing("data_exception", when="NEW.stage = 'harvested'"):
        assert tenant.learn()["set_aside"] == 2
        assert (await (await start(agent)).result()).set_aside == 2

    assert (await (await start(agent)).result()).set_aside == 0
    assert agent.runtime().learned == 2


async def test_a_page_leaves_pending_runs_alone_and_its_repeat_sends_nothing_twice(agent, tenant):
    learned, corrected = agent.store(2)
    tenant.learn()
    with agent.held_at("harvested"):
        tenant.feedback(corrected, 0)
        (live,) = agent.store(1, Lane.live)
        page = first_page(agent)
        sent = backfill.send_page(agent.services.core, page)
        lanes = [tenant.episode(each)["learning"]["lane"] for each in (learned, corrected, live)]
    assert lanes == ["backfill", "live", "live"]
    tenant.learn()
    agent.store()
    tenant.learn()

    assert backfill.send_page(agent.services.core, page) == sent
    assert agent.runtime().learned == 4


async def test_a_worker_with_a_model_sends_no_page_that_was_not_allowed_to_use_it(agent, tenant, monkeypatch):
    agent.store()
    tenant.learn()
    monkeypatch.setattr(agent.services.core, "model", object())
    activities = BackfillActivities(agent.services.core, as_temporal_schedule)

    with pytest.raises(ApplicationError, match="spends tokens") as refusal:
        activities.send_page(first_page(agent))

    assert refusal.value.non_retryable
    assert agent.runtime().learned == 1


@pytest.mark.full
async def test_it_resumes_at_its_page_after_the_worker_is_killed(server, agent, tenant):
    agent.store(3)
    tenant.learn()
    with agent.held_at("reflected") as reached:
        handle = await start(agent, page_size=2)
        await reached()
        children = psutil.Process(server.process.pid).children()
        (worker,) = (each for each in children if "afterwit.runtime.worker" in each.cmdline())
        worker.kill()

    assert (await handle.result()).done == 3
    assert (await agent.settled()).totals["runs"] == 6


async def test_a_schedule_backfills_the_last_hours(agent, tenant):
    agent.store(2)
    tenant.record("An old run", occurred_at="2020-01-01T00:00:00Z")
    tenant.learn()
    made = tenant.post(SCHEDULES, YEARLY)

    await schedule_handle(agent, made["id"]).trigger()

    (ended,) = eventually(lambda: [b for b in tenant.get("/v1/backfills") if b["status"] == "completed"])
    assert (ended["id"].startswith(made["id"]), ended["done"]) == (True, 2)
    assert tenant.get(f"/v1/backfills/{ended['id']}") == ended


async def test_the_sweep_restores_a_lost_schedule_as_it_was_and_deletes_a_stray_one(agent, tenant):
    made = tenant.post(SCHEDULES, YEARLY)
    tenant.post(f"{SCHEDULES}/{made['id']}/pause")
    lost, stray = (schedule_handle(agent, each) for each in (made["id"], "stray"))
    await lost.delete()
    unknown = StoredSchedule(tenant.id, "stray", BackfillScheduleIn(**YEARLY))
    await agent.temporal.create_schedule(stray.id, as_temporal_schedule(unknown))

    async def described(handle):
        with unless_missing():
            return await handle.describe()

    async def mended():
        await agent.sweep()
        return not await described(stray) and await described(lost)

    assert (await until(mended)).schedule.state.paused
    assert tenant.post(f"{SCHEDULES}/{made['id']}/resume") == made
