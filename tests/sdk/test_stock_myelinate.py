"""Myelinate's own client, as published, against our server."""

import importlib
import os
import subprocess
import sys

import pytest

RULE = "Check the order's date before a refund."


@pytest.fixture(scope="module")
def myelinate(tmp_path_factory):
    # Its metadata asks for Python 3.12, but its client runs on 3.11 with our own httpx and pydantic.
    folder = tmp_path_factory.mktemp("stock")
    install = [os.environ.get("UV", "uv"), "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run(
        [*install, "--python", sys.executable, "--python-version", "3.12", "myelinate==0.4.0"], check=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        importlib.import_module("myelinate.adapters.generic")
        yield sys.modules["myelinate"]


@pytest.fixture
async def client(myelinate, server, tenant):
    tenant.author("refunds", "Refund an order", RULE, agent="bot")
    client = myelinate.GatewayClient(server.url, tenant.key)
    yield client
    await client.aclose()


async def test_its_client_goes_round_the_loop(myelinate, client, tenant):
    models = myelinate.models
    scope = models.Scope(agent_id="bot", user_id="ines")
    [memory_id] = await client.remember(
        models.MemoryIn(scope=scope, content="Refunds go to the Lisbon account")
    )

    recalled = await client.recall(models.RecallRequest(scope=scope, query="Refund an order to my account"))
    assert [memory.id for memory in recalled.memories] == [memory_id]
    assert recalled.skills[0].bullets[0].content == RULE
    assert "Lisbon" in recalled.instructions

    episode = models.EpisodeIn(scope=scope, recall_id=recalled.recall_id, task="Refund", idempotency_key="t1")
    first, again = await client.record(episode), await client.record(episode)
    assert (again.episode_id, again.reflection_scheduled) == (first.episode_id, False)

    await client.feedback(models.FeedbackIn(episode_id=first.episode_id, score=0, correction="Use depot B"))
    assert tenant.episode(first.episode_id)["feedback"]["correction"] == "Use depot B"


async def test_its_client_understands_our_refusals(myelinate, client):
    assert await client.skill_markdown("bot", "no-such-skill") is None
    with pytest.raises(myelinate.client.GatewayError, match=r"^404: "):
        await client.feedback(myelinate.FeedbackIn(episode_id="ep_none", score=1))


async def test_its_tools_read_a_skill_and_save_a_memory(myelinate, client, tenant):
    skill_view, remember = myelinate.client.make_tools(client, "bot", "ines")
    assert RULE in await skill_view("refunds")
    await remember("Likes tea", kind="preference")
    [memory] = tenant.http.get("/v1/memories", params={"agent_id": "bot", "user_id": "ines"}).json()
    assert (memory["content"], memory["kind"]) == ("Likes tea", "preference")


async def test_its_generic_adapter_records_a_whole_turn(myelinate, client, tenant):
    learning = myelinate.adapters.generic.SelfLearning(client, "bot", fail_open=False)
    async with learning.turn("Refund an order", user_id="ines", session_id="s1") as turn:
        assert RULE in turn.instructions
        turn.add_tool_call("refund", {"order": 7}, "done", None)
        turn.add_message("assistant", "Refunded.")
        turn.verify(True, "ledger matches")
    stored = tenant.episode(turn.episode_id)
    assert stored["recall_id"] == turn.recall_id
    assert [message["content"] for message in stored["messages"]] == ["Refund an order", "Refunded."]
    assert (stored["tool_calls"][0]["arguments"], stored["verification"]["passed"]) == ({"order": 7}, True)
