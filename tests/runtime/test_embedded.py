import asyncio
import os
import subprocess
import sys
import threading

import psutil
import pytest

from afterwit import EmbeddedClient, GatewayError
from afterwit.models import EpisodeIn, FeedbackIn, MemoryIn, RecallRequest
from afterwit.runtime.settings import Settings
from tests.runtime.stack.support import descendants, is_alive, started_since, wait_until_gone
from tests.workflows.support import RULE, TASK

SCOPE = {"agent_id": "default"}
FAILURE = EpisodeIn(scope=SCOPE, task=TASK, verification={"passed": False, "details": RULE})
REQUEST = RecallRequest(scope=SCOPE, query=TASK)


async def test_alone_it_goes_round_the_whole_loop_and_leaves_nothing_running(tmp_path):
    processes, tasks = descendants(), asyncio.all_tasks()
    async with EmbeddedClient(settings=Settings(home=tmp_path)) as client:
        assert RULE not in (await client.recall(REQUEST)).instructions
        episode = await client.record(FAILURE)
        await client.feedback(FeedbackIn(episode_id=episode.episode_id, score=0))
        await client.remember(MemoryIn(scope=SCOPE, content="Desk refunds take five days."))

        assert (await client.reflect("default")).learned == 1

        recalled = await client.recall(REQUEST)
        assert RULE in recalled.instructions
        assert "five days" in recalled.instructions
        assert RULE in await client.skill_markdown("default", recalled.skills[0].name)
        assert await client.skill_markdown("default", "absent") is None
        started = started_since(processes)

    assert list(filter(is_alive, started)) == []
    assert asyncio.all_tasks() == tasks
    assert [
        each.name for each in threading.enumerate() if each.name.startswith(("activity", "operation"))
    ] == []
    with pytest.raises(GatewayError, match="not been started"):
        await client.recall(REQUEST)


@pytest.mark.parametrize("run_worker", [True, False])
async def test_beside_a_server_it_shares_its_data_and_leaves_it_running(server, tenant, run_worker):
    client = await EmbeddedClient(tenant.id, Settings(home=server.home)).start(run_worker)
    try:
        await client.record(FAILURE)
        await client.reflect("default")
        assert RULE in tenant.recall(TASK)["instructions"]
        tenant.remember("Desk refunds take five days.")
        assert "five days" in (await client.recall(REQUEST)).instructions
        with pytest.raises(GatewayError) as refusal:
            await client.feedback(FeedbackIn(episode_id="ep_absent", score=1))
        assert refusal.value.status == 404
    finally:
        await client.aclose()

    tenant.record(TASK)
    assert tenant.learn()["learned"] == 2


async def test_reflecting_on_a_paused_agent_is_refused_rather_than_waited_for(server, tenant):
    tenant.http.patch("/v1/agents/default/settings", json={"paused": True}).raise_for_status()
    tenant.record(TASK)
    async with await EmbeddedClient(tenant.id, Settings(home=server.home)).start(run_worker=False) as client:
        with pytest.raises(GatewayError, match="paused") as refusal:
            await client.reflect("default")
    assert refusal.value.status == 409


NEVER_CLOSES = """
import asyncio, psutil
from afterwit import EmbeddedClient

async def main():
    client = await EmbeddedClient().start()
    await client.reflect("default")
    print(*(each.pid for each in psutil.Process().children(recursive=True)))

asyncio.run(main())
"""


def test_a_program_that_never_closes_it_still_ends_and_leaves_no_process(tmp_path):
    environment = os.environ | {"AFTERWIT_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-P", "-c", NEVER_CLOSES],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    started = set(map(int, done.stdout.split()))
    assert started
    wait_until_gone([each for each in psutil.process_iter() if each.pid in started])
