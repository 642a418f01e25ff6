import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from afterwit import (
    AskIn,
    EpisodeIn,
    FeedbackIn,
    GatewayClient,
    GatewayError,
    MemoryIn,
    RecallRequest,
    SyncClient,
)
from tests.sdk.scripted import ScriptedServer

QUERY = RecallRequest(query="refund")
PROGRAM = """
import os, sys
from afterwit import *
from tests.sdk.scripted import ScriptedServer
client = SyncClient(ScriptedServer().client())
def recall():
    print(client.recall(RecallRequest(query="refund")).recall_id, flush=True)
"""


def run_program(code, pytestconfig):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PROGRAM + code]
    return subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=60)


def test_every_method_blocks_for_its_result():
    server = ScriptedServer()
    with SyncClient(server.client()) as client:
        assert client.recall(QUERY).recall_id == "rec_1"
        assert client.record(EpisodeIn()).episode_id == "ep_1"
        client.feedback(FeedbackIn(episode_id="ep_1", score=1))
        assert client.remember(MemoryIn(content="Likes tea")) == ["mem_1"]
        assert client.ask(AskIn(question="How long?")).answer == "Five days."
        assert client.skill_markdown("bot", "refunds") == "# refunds"
    assert server.bodies("/v1/feedback")[0]["score"] == 1


def test_an_error_arrives_as_itself_and_the_client_carries_on():
    with SyncClient(ScriptedServer(httpx.Response(403)).client()) as client:
        with pytest.raises(GatewayError, match="403"):
            client.recall(QUERY)
        assert client.recall(QUERY).recall_id == "rec_1"


async def test_it_works_where_a_loop_is_already_running():
    with SyncClient(ScriptedServer().client()) as client:
        assert client.recall(QUERY).recall_id == "rec_1"


def test_threads_share_one_loop_which_ends_with_the_client():
    def loops():
        return sum(thread.name == "afterwit" for thread in threading.enumerate())

    with SyncClient(ScriptedServer().client()) as client, ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(client.recall, [QUERY] * 32))) == 32
        assert loops() == 1
    assert loops() == 0
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.recall(QUERY)


def test_tools_are_ordinary_functions_that_a_framework_can_describe():
    with SyncClient(ScriptedServer().client()) as client:
        skill_view, remember = client.tools("bot")
        assert skill_view(name="refunds") == "# refunds"
    assert (remember.__name__, list(inspect.signature(remember).parameters)) == (
        "remember",
        ["content", "kind"],
    )
    assert "Other learned skills" in skill_view.__doc__


@pytest.mark.parametrize(
    "rest",
    ["", "turn = client.blocking_context(SelfLearning(client.async_client).turn('x')); turn.__enter__()"],
    ids=["idle", "in a turn"],
)
def test_a_program_that_never_closes_its_client_still_exits(rest, pytestconfig):
    result = run_program(f"recall()\n{rest}", pytestconfig)
    assert (result.returncode, result.stdout) == (0, "rec_1\n")
    assert "Traceback" not in result.stderr


def test_a_client_made_before_a_fork_works_in_both_processes(pytestconfig):
    result = run_program("if os.fork(): os.wait()\nrecall()", pytestconfig)
    assert (result.stdout, result.stderr) == ("rec_1\nrec_1\n", "")


def test_a_client_used_before_a_fork_says_so_instead_of_hanging(pytestconfig):
    result = run_program("recall()\nif os.fork(): os.wait()\nrecall()", pytestconfig)
    assert result.stdout == "rec_1\nrec_1\n"
    assert "make a new one in each process" in result.stderr


def test_the_async_client_is_opened_at_first_use_and_closed_with_its_wrapper():
    events = []

    class Watched(GatewayClient):
        async def __aenter__(self):
            events.append("opened")

        async def aclose(self):
            events.append("closed")

    with SyncClient(Watched(transport=httpx.MockTransport(ScriptedServer().answer))) as client:
        assert events == []
        client.recall(QUERY)
    assert events == ["opened", "closed"]


def test_a_client_that_cannot_open_raises_its_reason():
    class Unopenable(GatewayClient):
        async def __aenter__(self):
            raise OSError("the disk is full")

    with SyncClient(Unopenable()) as client, pytest.raises(OSError, match="the disk is full"):
        client.recall(QUERY)
