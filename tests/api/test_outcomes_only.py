"""With `AFTERWIT_CAPTURE_MODE=outcomes`."""

import asyncio
import json

import pytest

from tests.api.mcp_support import call_tool
from tests.api.packs_support import CHARGES, UNSEEN, author_desk, run
from tests.api.support import dialogue, episode_count, everything_stored, recalled, served
from tests.consulting.support import own_server
from tests.otlp import Trace, send
from tests.runtime.cli.conftest import Cli

SAID = "my divorce hearing is on Monday"


@pytest.fixture(scope="module")
def server():
    with own_server(AFTERWIT_CAPTURE_MODE="outcomes") as running:
        yield running


async def test_no_interface_stores_what_was_said_and_every_outcome_counts(server, tenant, tmp_path):
    whole = {
        "task": SAID,
        "messages": dialogue(SAID, SAID),
        "tool_calls": [{"name": "book", "arguments": {"what": SAID}, "result": SAID, "error": SAID}],
        "verification": {"passed": False, "details": SAID},
        "error": SAID,
        "metadata": {SAID: SAID},
    }
    recall_id = tenant.recall(f"Remind me that {SAID}", "ines")["recall_id"]
    rated = tenant.record(user="ines", messages=dialogue(SAID), recall_id=recall_id)
    tenant.feedback(rated, 0.25, comment=SAID, correction=f"Always say that {SAID}")
    [verified] = tenant.post("/v1/episodes:batch", [whole])["episode_ids"]
    await call_tool(server.url, tenant.key, "recall", query=SAID)
    await call_tool(server.url, tenant.key, "record_episode", task=SAID, outcome="failure", summary=SAID)
    (file := tmp_path / "runs.jsonl").write_text(json.dumps(whole) + "\n")
    cli = Cli(AFTERWIT_HOME=str(tmp_path), AFTERWIT_URL=server.url, AFTERWIT_API_KEY=tenant.key)
    await asyncio.to_thread(cli.output, "import", file, "--agent", "default")
    trace = Trace()
    call = trace.tool(3, 1, "book", {"gen_ai.tool.call.arguments": SAID}, error=SAID)
    assert send(tenant, trace.chat(2, 1, SAID, SAID), call) == []
    waiting = everything_stored(server, tenant)
    assert trace.id in waiting
    [traced] = send(tenant, trace.agent(1, name="default", error=SAID))
    tenant.learn()

    assert episode_count(tenant) == 5
    assert [tenant.episode(each)["learning"]["reward"] for each in (rated, verified, traced["id"])] == [
        *(0.25, 0, 0)
    ]
    for text in (waiting, everything_stored(server, tenant), server.log.read_text()):
        assert "divorc" not in text


def test_outcomes_train_the_router(server, tenant):
    author_desk(tenant)
    assert served(tenant, UNSEEN)[:1] != ["ledger"]

    for query in CHARGES:
        run(tenant, query, skills_loaded=["ledger"], outcome="success")

    assert tenant.learn()["handoff"] == "learned_router"
    assert served(tenant, UNSEEN)[0] == "ledger"
    assert "twice" not in everything_stored(server, tenant)


def test_what_an_agent_asks_to_remember_is_still_stored(tenant):
    tenant.remember("Prefers aisle seats", "ines")

    assert recalled(tenant, "aisle seats", user="ines") == ["Prefers aisle seats"]
