"""Gates and caps are the workflow's state, whatever happens to the worker."""

import asyncio
from contextlib import closing, contextmanager

import pytest
from temporalio.client import WorkflowUpdateFailedError

from afterwit.activities.base import AgentRef
from afterwit.models import OpCounts
from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from afterwit.service.packs.materializing import Grant, materialize
from afterwit.workflows.agent_learning import LONG_HISTORY, AgentLearning
from tests.api.packs_support import (
    AGENT,
    NO_OPS,
    ONE_OF_EACH,
    configure,
    give_feedback,
    ops_in_force,
    packs,
    two_chances_for_each_op,
)
from tests.runtime.stack.support import kill
from tests.runtime.test_serve import workers
from tests.server import serving
from tests.workflows.support import Agent, until
from tests.workflows.test_agent_learning import NEVER

ALL = OpCounts(**ONE_OF_EACH)


async def learn(agent, tenant):
    tenant.post(f"{AGENT}/reflect")
    await until(lambda: is_idle(agent))
    return await agent.state()


async def is_idle(agent):
    return agent.runtime().mode == "caught_up" and not (await agent.state()).draining


async def ready_for_two_of_each(agent, tenant):
    """With no debounce that ever ends, only `reflect` starts a cycle."""
    handle = await agent.start(NEVER)
    two_chances_for_each_op(tenant)
    configure(tenant, paused=False)
    return handle


@contextmanager
def before_storing_a_pack(agent, body):
    agent.sql(
        f"""CREATE SEQUENCE pack_attempts;
        CREATE FUNCTION pack_fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN NEW; END $$;
        CREATE TRIGGER fault BEFORE INSERT ON packs FOR EACH ROW
        WHEN (NEW.tenant_id = '{agent.ref.tenant_id}') EXECUTE FUNCTION pack_fault()"""
    )
    try:
        yield
    finally:
        agent.sql("DROP FUNCTION pack_fault CASCADE; DROP SEQUENCE pack_attempts")


async def test_the_query_shows_each_gate_opening(agent, tenant):
    await agent.start(NEVER)
    granted = []
    for event in (lambda: tenant.record("Hello"), lambda: tenant.record("Hi"), lambda: give_feedback(tenant)):
        event()
        granted.append((await learn(agent, tenant)).plasticity.granted)

    assert granted == [OpCounts(), OpCounts(connect=1), ALL]


async def test_the_update_changes_a_cap_for_the_next_cycle_and_stores_it(agent, tenant):
    await ready_for_two_of_each(agent, tenant)

    await agent.workflow.execute_update(AgentLearning.configure, {"merge_cap": 0})

    plasticity = (await learn(agent, tenant)).plasticity
    assert (
        dict(plasticity.granted)
        == dict(plasticity.spent)
        == ops_in_force(tenant)
        == ONE_OF_EACH | {"merge": 0}
    )
    assert tenant.get(f"{AGENT}/settings")["merge_cap"] == 0


@pytest.mark.parametrize("changes", [{"merge_cap": 2}, {"merge_cap": -1}, {"merge_limit": 1}])
async def test_the_update_refuses_a_bad_setting_by_name(agent, changes):
    await agent.start(NEVER)

    with pytest.raises(WorkflowUpdateFailedError) as refusal:
        await agent.workflow.execute_update(AgentLearning.configure, changes)

    assert next(iter(changes)) in refusal.value.cause.message


async def test_a_paused_agent_keeps_its_runs_until_it_is_resumed(agent, tenant):
    await agent.start()
    await agent.workflow.execute_update(AgentLearning.configure, {"paused": True})
    agent.store(2)
    await agent.nudge(urgent=True)

    async def has_looked():
        return (state := await agent.state()).pending.live == 2 and not state.draining and state

    assert (await until(has_looked)).cycles == 0
    assert (tenant.runtime()["paused"], tenant.runtime()["learned"]) == (True, 0)

    configure(tenant, paused=False)

    assert (await agent.settled()).totals["runs"] == 2


async def test_caps_hold_when_the_activity_fails_and_is_retried(agent, tenant):
    await ready_for_two_of_each(agent, tenant)

    with before_storing_a_pack(agent, "IF nextval('pack_attempts') = 1 THEN RAISE disk_full; END IF;"):
        state = await learn(agent, tenant)
        assert agent.sql("SELECT last_value FROM pack_attempts") == 2

    assert (state.cycles, state.plasticity.spent, ops_in_force(tenant)) == (1, ALL, ONE_OF_EACH)


async def test_a_grant_is_spent_once_when_the_activity_runs_again_after_its_commit(agent, tenant):
    handle = await ready_for_two_of_each(agent, tenant)
    await learn(agent, tenant)
    core = agent.services.core

    again = materialize(core, Grant(tenant.id, "default", f"{handle.result_run_id}/1", ALL), core.embedder)

    assert (again.pack_id, again.applied) == (packs(tenant)[0]["pack_id"], ALL)
    assert (len(packs(tenant)), ops_in_force(tenant)) == (2, ONE_OF_EACH)


@pytest.mark.full
@pytest.mark.timeout(400)
async def test_caps_hold_when_the_worker_is_killed_while_it_stores_the_pack(tmp_path):
    with serving(tmp_path / "home") as server, open_services(Settings(home=server.home)) as services:
        tenant = server.new_tenant()
        agent = Agent(services, await services.temporal(), AgentRef(tenant.id, "default"))
        await ready_for_two_of_each(agent, tenant)

        async def is_storing():
            return agent.sql(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 8 AND NOT granted"
            )

        with (
            closing(tenant.http),
            before_storing_a_pack(agent, "PERFORM pg_advisory_xact_lock_shared(8);"),
        ):
            with services.core.database.transaction("") as tx:
                tx.connection.exec_driver_sql("SELECT pg_advisory_xact_lock(8)")
                tenant.post(f"{AGENT}/reflect")
                await until(is_storing)
                kill(workers(server))
            await until(lambda: is_idle(agent))

            state = await agent.state()
            assert (state.cycles, state.plasticity.spent, ops_in_force(tenant)) == (1, ALL, ONE_OF_EACH)


@pytest.mark.full
@pytest.mark.timeout(400)
async def test_gates_and_caps_survive_continue_as_new(agent, tenant):
    first = await ready_for_two_of_each(agent, tenant)
    await agent.workflow.execute_update(AgentLearning.configure, {"split_cap": 0})
    before = (await learn(agent, tenant)).plasticity

    while (await first.describe()).history_length < LONG_HISTORY:
        await asyncio.gather(*(agent.nudge() for _ in range(50)))
    await agent.nudge(urgent=True)

    async def has_continued():
        return (await agent.workflow.describe()).run_id != first.result_run_id

    await until(has_continued)

    assert (await agent.state()).plasticity == before
    await learn(agent, tenant)
    assert ops_in_force(tenant) == dict.fromkeys(NO_OPS, 2) | {"split": 0}
