import asyncio
from datetime import timedelta

import pytest

from afterwit.activities.base import AgentRef
from afterwit.models import Lane
from afterwit.workflows.agent_learning import LONG_HISTORY, AgentLearning
from afterwit.workflows.progress import Debounce
from tests.server import eventually
from tests.workflows.support import RULE, TASK, USER, Agent, seconds_between, summary, until, users_words_in

NEVER = Debounce(quiet=timedelta(days=1), longest=timedelta(days=1))


async def test_a_recorded_run_is_learned_unasked_once_things_are_quiet(agent, tenant):
    tenant.record_failure(TASK, RULE, USER)

    await agent.settled()

    assert RULE in tenant.recall(TASK, USER)["instructions"]
    nudges, (cycle,) = await agent.events("WORKFLOW_EXECUTION_SIGNALED"), await agent.cycles()
    assert seconds_between(nudges[0], cycle) >= Debounce().quiet.total_seconds()
    histories = await agent.histories()
    kinds = [
        each.events[0].workflow_execution_started_event_attributes.workflow_type.name for each in histories
    ]
    assert kinds == ["AgentLearning", "HarvestLabels", "Reflect", "ReconcileMemories", "MaterializePack"]
    assert users_words_in(histories) == []


async def test_nudges_that_never_let_up_start_learning_by_the_longest_wait(agent):
    await agent.start(Debounce(quiet=timedelta(seconds=2), longest=timedelta(seconds=4)))
    agent.store()

    async def nudged_again():
        await agent.nudge()
        return await agent.events("ACTIVITY_TASK_SCHEDULED")

    start, *_ = await until(nudged_again)

    nudges = [
        each for each in await agent.events("WORKFLOW_EXECUTION_SIGNALED") if each.event_id < start.event_id
    ]
    assert seconds_between(nudges[-1], start) < 2, "it was the quiet period that ended the wait"
    assert 4 <= seconds_between(nudges[0], start) < 8


async def test_a_run_recorded_during_a_cycle_is_learned_once_with_no_further_traffic(agent, tenant):
    await agent.start()
    with agent.held_at("reflected") as reached:
        tenant.record("I need a standing desk")
        await reached()
        tenant.record("I also need a footrest")

    state = await agent.settled()

    assert (agent.runtime().learned, state.totals["runs"], state.cycles) == (2, 2, 2)


async def test_live_runs_go_before_backfill_even_in_the_middle_of_it(agent):
    await agent.start()
    agent.store(110, Lane.backfill, rule=None)
    agent.store(2)
    await agent.nudge(urgent=True)
    await agent.settled()
    agent.store(110, Lane.backfill, rule=None)
    with agent.held_at("learned") as reached:
        await agent.nudge(urgent=True)
        await reached()
        agent.store(1)
        await agent.nudge(urgent=True)

    await agent.settled()

    assert [summary(cycle).split(": ")[1] for cycle in await agent.cycles()] == [
        *("2 live runs", "100 backfill runs", "10 backfill runs"),
        *("100 backfill runs", "1 live run", "10 backfill runs"),
    ]


async def test_the_update_skips_the_wait_and_the_query_tells_what_was_learned(agent):
    await agent.start(NEVER)
    agent.store(3)
    assert (await agent.state()).cycles == 0

    await agent.workflow.execute_update(AgentLearning.run_now)

    async def finished():
        return (state := await agent.state()).totals.get("runs") and state

    state = await until(finished)
    assert (state.cycles, state.totals["runs"], state.totals["verifier_findings"]) == (1, 3, 3)


async def test_an_activity_that_fails_is_tried_again_within_its_cycle(agent):
    await agent.start()
    agent.store()
    with agent.failing("disk_full", when="nextval('attempts') = 1"):
        await agent.nudge(urgent=True)
        state = await agent.settled()

    assert (state.cycles, state.last_failure, agent.runtime().learned) == (1, None, 1)
    _, harvest, *_ = histories = await agent.histories()
    assert max(event.activity_task_started_event_attributes.attempt for event in harvest.events) == 2
    assert users_words_in(histories) == []


@pytest.mark.parametrize("asked", [True, pytest.param(False, marks=pytest.mark.full)])
async def test_a_cycle_that_fails_backs_off_says_why_and_recovers(agent, tenant, server, asked):
    await agent.start()
    agent.store()
    with agent.failing("disk_full"):
        await agent.nudge(urgent=True)
        timer = await agent.backing_off()
    runtime = tenant.runtime()
    assert runtime["last_failure"]["reason"] == "harvest_labels: DatabaseUnavailableError"
    assert (runtime["pending"]["live"], runtime["set_aside"]) == (1, 0)
    assert timer.timer_started_event_attributes.start_to_fire_timeout.seconds == 10

    if asked:
        tenant.post("/v1/agents/default/reflect")
    state = await agent.settled()

    assert (state.failures_in_a_row, agent.runtime().learned) == (0, 1)
    assert bool(await agent.events("TIMER_CANCELED")) == asked
    assert users_words_in(await agent.histories()) == []
    assert "DiskFull" in server.log.read_text()
    assert "zebrawood" not in server.log.read_text()


async def test_a_run_that_makes_a_step_raise_is_set_aside_and_the_rest_are_learned(agent, tenant, server):
    await agent.start()
    _, bad, _ = agent.store(3)
    with agent.failing("data_exception", when=f"NEW.id = '{bad}' AND NEW.stage = 'reflected'"):
        await agent.nudge(urgent=True)
        state = await agent.settled()

    runtime = agent.runtime()
    assert (runtime.learned, runtime.set_aside) == (2, 1)
    assert runtime.last_failure.reason == f"{bad} was set aside: Reflect failed with DataError"
    assert (state.totals["verifier_findings"], state.totals["set_aside"]) == (2, 1)
    assert users_words_in(await agent.histories()) == []
    assert bad in server.log.read_text()
    assert "zebrawood" not in server.log.read_text()


async def test_cancelling_the_workflow_in_a_cycle_loses_no_run(agent, tenant):
    handle = await agent.start()
    agent.store(30)
    with agent.held_at("reflected") as reached:
        await agent.nudge(urgent=True)
        await reached()
        await handle.cancel()

        async def cancelled():
            return await agent.events("WORKFLOW_EXECUTION_CANCELED")

        await until(cancelled)

    runtime = tenant.learn()

    assert (runtime["learned"], runtime["set_aside"], runtime["last_failure"]) == (30, 0, None)


async def test_the_longest_ids_that_the_api_takes_fit_temporal(agent, tenant):
    longest = "a/" * 63 + "aa"
    tenant.record(TASK, agent=longest)
    assert tenant.learn(longest)["learned"] == 1


@pytest.mark.full
async def test_state_survives_continue_as_new(agent):
    first = await agent.start(NEVER)
    agent.store(2)
    await agent.nudge(urgent=True)
    eventually(lambda: agent.runtime().learned)
    while (await first.describe()).history_length < LONG_HISTORY:
        await asyncio.gather(*(agent.nudge() for _ in range(50)))
    agent.store(1)
    await agent.nudge(urgent=True)

    state = await agent.settled()

    assert (await agent.workflow.describe()).run_id != first.result_run_id
    assert (state.cycles, state.totals["runs"], state.debounce) == (2, 3, NEVER)


@pytest.mark.full
async def test_a_backlog_on_more_agents_than_there_are_slots_holds_up_no_other_tenant(agent, tenant, server):
    busy = server.new_tenant()
    agents = [Agent(agent.services, agent.temporal, AgentRef(busy.id, f"agent-{n}")) for n in range(10)]
    for each in agents:
        each.store(600, rule=None)  # Three cycles' worth.
    workflows = [await each.start() for each in agents]
    for each in agents:
        await each.nudge(urgent=True)

    try:
        tenant.record_failure(TASK, RULE, USER)
        assert tenant.learn()["learned"] == 1
        assert sum(each.runtime().pending.live for each in agents) > 0
    finally:
        for each, workflow in zip(agents, workflows, strict=True):
            busy.http.patch(f"/v1/agents/{each.ref.agent_id}/settings", json={"paused": True})
            await workflow.terminate()
