"""Temporal holds only progress: when all of it is lost, Postgres has what is needed to go on."""

from contextlib import suppress

from temporalio.service import RPCError

from afterwit.activities.base import AgentRef
from afterwit.runtime.namespace import UPKEEP_SCHEDULE
from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack.temporal import DATABASE_FILE
from afterwit.service.backfill import temporal_id
from benchmarks.harness import reserved_temporal_ports
from tests.runtime.stack.support import child_named, kill
from tests.server import serving
from tests.workflows.support import RULE, TASK, USER, Agent, until


async def once_there(read):
    async def check():
        with suppress(RPCError):
            return await read()

    return await until(check)


async def test_learning_resumes_as_the_operator_set_it_when_temporal_comes_back_empty(tmp_path):
    home = tmp_path / "home"
    with (
        reserved_temporal_ports(home),
        serving(home) as server,
        open_services(Settings(home=home)) as services,
    ):
        tenant, temporal = server.new_tenant(), await services.temporal()
        capped, paused = (
            Agent(services, temporal, AgentRef(tenant.id, name)) for name in ("default", "paused")
        )
        tenant.http.patch("/v1/agents/paused/settings", json={"paused": True}).raise_for_status()
        tenant.http.patch("/v1/agents/default/settings", json={"connect_cap": 0}).raise_for_status()
        schedule = tenant.post(
            "/v1/backfill-schedules", {"agent_id": "default", "cron": "0 0 1 1 *", "last_hours": 24}
        )
        tenant.record(TASK)
        tenant.learn()

        lost = child_named("temporal", server.process.pid)
        lost.suspend()
        # No nudge follows these, so neither the API nor the worker has a call that fails.
        capped.store(2)
        paused.store()
        for file in home.glob(f"temporal/{DATABASE_FILE}*"):
            file.unlink()
        kill([lost])

        await once_there(temporal.get_schedule_handle(UPKEEP_SCHEDULE).describe)
        await once_there(temporal.get_schedule_handle(temporal_id(tenant.id, schedule["id"])).describe)
        state = await once_there(capped.settled)
        assert (state.totals["runs"], tenant.runtime()["learned"]) == (2, 3)
        assert (state.plasticity.interactions, state.plasticity.granted.connect) == (2, 0)
        assert RULE in tenant.recall(TASK, USER)["instructions"]

        async def has_seen_its_run():
            return (await paused.state()).pending.live

        await once_there(has_seen_its_run)
        assert ((await paused.state()).cycles, paused.runtime().pending.live) == (0, 1)
        tenant.http.patch("/v1/agents/paused/settings", json={"paused": False}).raise_for_status()
        assert tenant.learn("paused")["learned"] == 1
