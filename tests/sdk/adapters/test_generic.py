import asyncio
import inspect
from datetime import date

import anyio
import httpx
import pytest

from afterwit import GatewayClient, GatewayError, Outcome, SelfLearning, SyncClient, SyncSelfLearning
from afterwit.adapters import generic
from tests.sdk.scripted import RECALLED, ScriptedServer


def server_that_is_down():
    return ScriptedServer(*[httpx.ConnectError("refused")] * 9).client(retries=0)


async def test_a_turn_recalls_first_and_records_all_that_happened():
    server = ScriptedServer()
    learning = SelfLearning(server.client(), "bot", framework="langgraph")
    async with learning.turn("Refund order 7", user_id="ines", session_id="s1") as turn:
        assert turn.instructions == "Check the order first."
        await turn.tools[0]("refunds")
        await turn.tools[0]("refunds")
        turn.add_tool_call("refund", {"order": 7}, result="done")
        turn.add_message("assistant", "Refunded.")
        turn.verify(True, "ledger matches")
        turn.outcome = Outcome.success
    await learning.feedback(turn.episode_id, 0.2, correction="Use depot B")

    [episode] = server.bodies("/v1/episodes")
    expected = {
        "scope": {"agent_id": "bot", "user_id": "ines"},
        "session_id": "s1",
        "recall_id": "rec_1",
        "task": "Refund order 7",
        "messages": [
            {"role": "user", "content": "Refund order 7"},
            {"role": "assistant", "content": "Refunded."},
        ],
        "tool_calls": [{"name": "refund", "arguments": {"order": 7}, "result": "done", "error": None}],
        "verification": {"passed": True, "details": "ledger matches", "source": "verifier"},
        "outcome": "success",
        "skills_loaded": ["refunds"],
        "framework": "langgraph",
        "error": None,
    }
    assert {name: episode[name] for name in expected} == expected
    assert server.bodies("/v1/feedback")[0]["episode_id"] == "ep_1"


async def test_an_exception_is_recorded_as_a_failure_and_raised_again():
    server = ScriptedServer()
    with pytest.raises(ValueError, match="no such order"):
        async with SelfLearning(server.client()).turn("Refund order 7"):
            raise ValueError("no such order")
    [episode] = server.bodies("/v1/episodes")
    assert (episode["outcome"], episode["error"]) == ("failure", "ValueError: no such order")


@pytest.mark.parametrize("deadline", ["asyncio", "anyio"])
async def test_a_cancelled_turn_is_recorded_as_a_failure(deadline):
    # The refusal makes the upload wait and retry, which a cancellation would cut short.
    server = ScriptedServer(httpx.Response(200, json=RECALLED), httpx.Response(503))
    started = asyncio.Event()
    scope = anyio.CancelScope()

    async def agent():
        with scope:
            async with SelfLearning(server.client()).turn("Refund order 7"):
                started.set()
                await anyio.sleep_forever()

    task = asyncio.create_task(agent())
    await started.wait()
    (task if deadline == "asyncio" else scope).cancel()
    await asyncio.wait([task])
    assert task.cancelled() or scope.cancelled_caught
    assert [episode["outcome"] for episode in server.bodies("/v1/episodes")] == ["failure", "failure"]


async def test_a_silent_server_cannot_hold_up_a_cancellation(monkeypatch, caplog):
    async def answer_only_recalls(request):
        if request.url.path == "/v1/episodes":
            await anyio.sleep_forever()
        return httpx.Response(200, json=RECALLED)

    monkeypatch.setattr(generic, "_RECORD_SECONDS_IF_INTERRUPTED", 0.01)
    monkeypatch.setattr(generic, "_RECORD_SECONDS", None)
    client = GatewayClient("http://afterwit.test", transport=httpx.MockTransport(answer_only_recalls))
    with pytest.raises(asyncio.CancelledError):
        async with SelfLearning(client).turn("Refund order 7"):
            raise asyncio.CancelledError
    assert "could not record the turn: TimeoutError" in caplog.text


async def test_with_the_server_down_the_agent_still_runs(caplog):
    learning = SelfLearning(server_that_is_down())
    async with learning.turn("Refund order 7") as turn:
        assert "unavailable" in await turn.tools[1]("Likes tea")
    await learning.feedback(turn.episode_id, 1)
    assert (turn.instructions, turn.recall_id, turn.episode_id) == ("", None, None)
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 4


async def test_a_failure_to_record_never_hides_the_agents_own_error():
    with pytest.raises(KeyError):
        async with SelfLearning(server_that_is_down()).turn("Refund order 7"):
            raise KeyError("order")


async def test_without_fail_open_a_failed_recall_stops_the_turn():
    with pytest.raises(GatewayError):
        async with SelfLearning(server_that_is_down(), fail_open=False).turn("Refund order 7"):
            pytest.fail("the turn ran")


async def test_an_invalid_user_id_never_becomes_everyones_run(caplog):
    server = ScriptedServer()
    async with SelfLearning(server.client()).turn("Refund order 7", user_id="") as turn:
        await turn.tools[1]("Likes tea")
    assert server.requests == []
    assert "user_id" in caplog.text


async def test_a_task_longer_than_a_query_is_recalled_for_and_recorded_whole():
    server, task = ScriptedServer(), "refund " * 20_000
    async with SelfLearning(server.client()).turn(task) as turn:
        assert turn.recall_id == "rec_1"
    assert server.bodies("/v1/episodes")[0]["task"] == task


async def test_values_that_are_not_json_do_not_cost_the_run():
    server = ScriptedServer()
    async with SelfLearning(server.client()).turn("Book it") as turn:
        turn.add_tool_call("book", {"on": date(2027, 1, 2)}, result={"seat": "Köln"}, error=TimeoutError())
        turn.add_tool_call("sum", [1, 2], result={(0, 1): 3})
        turn.add_message("assistant", None)
        turn.metadata["cost"] = float("nan")
    [episode] = server.bodies("/v1/episodes")
    assert episode["tool_calls"] == [
        {
            "name": "book",
            "arguments": {"on": "2027-01-02"},
            "result": '{"seat": "Köln"}',
            "error": "TimeoutError",
        },
        {"name": "sum", "arguments": "[1, 2]", "result": "{(0, 1): 3}", "error": None},
    ]
    assert episode["metadata"] == {"cost": "NaN"}


def test_a_synchronous_agent_gets_the_same_turn_with_ordinary_tools():
    server = ScriptedServer()
    with SyncClient(server.client()) as client:
        learning = SyncSelfLearning(client, "bot")
        with learning.turn("Refund order 7", user_id="ines") as turn:
            skill_view, _ = turn.tools
            assert (turn.instructions, skill_view("refunds")) == ("Check the order first.", "# refunds")
            assert list(inspect.signature(skill_view).parameters) == ["name"]
        learning.feedback(turn.episode_id, 1)
    assert server.bodies("/v1/episodes")[0]["skills_loaded"] == ["refunds"]
    assert server.bodies("/v1/feedback")[0]["episode_id"] == "ep_1"


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit, StopIteration])
def test_whatever_ends_a_synchronous_turn_is_recorded_and_raised_again(error):
    server = ScriptedServer()
    with SyncClient(server.client()) as client:
        with pytest.raises(error), SyncSelfLearning(client).turn("Refund order 7"):
            raise error
        assert client.skill_markdown("bot", "refunds") == "# refunds"
    assert [episode["error"] for episode in server.bodies("/v1/episodes")] == [error.__name__]
