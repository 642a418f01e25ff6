"""Each example, run as it is with its real framework, the real server and a stand-in model."""

import json

import pytest

from tests.integrations.node import REPOSITORY
from tests.scripted_model import API_KEY, Body, ScriptedModel
from tests.server import free_port

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]  # The first test waits for npm.

TASK = "Refund order 4411"
RULE = "Check the age of the order before a refund."
ANSWER = "Order 4411 is refunded."
TOOL_CALLS = [
    ("skill_view", {"name": "refunds"}),
    ("remember", {"content": "Ines wants refunds in euros.", "kind": "preference"}),
]
NO_CALLS_HOME = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "MASTRA_OFFLINE": "true",
    "MASTRA_TELEMETRY_DISABLED": "1",
}


class ToolCallingModel(ScriptedModel):
    """Makes `TOOL_CALLS` one at a time, and then answers or, with `fails` set, refuses the request."""

    fails = False

    def answer(self, path, headers, content):
        assert path == "/v1/messages"
        step = len(self.requests)
        self.requests.append(json.loads(content))
        if step < len(TOOL_CALLS):
            name, arguments = TOOL_CALLS[step]
            return message("tool_use", type="tool_use", id=f"toolu_{step}", name=name, input=arguments)
        if self.fails:
            error = {"type": "invalid_request_error", "message": "The model gave up."}
            return Body(json.dumps({"type": "error", "error": error}), 400, "application/json")
        return message("end_turn", type="text", text=ANSWER)


def message(stop_reason, **block):
    usage = {"input_tokens": 1, "output_tokens": 1}
    fields = {
        "id": f"msg_{block.get('id')}",
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-5-5",
    }
    reply = fields | {"content": [block], "stop_reason": stop_reason, "usage": usage}
    return Body(json.dumps(reply), content_type="application/json")


@pytest.fixture(scope="module")
def examples(node, client_tarball, tmp_path_factory):
    return node.install_copy(
        REPOSITORY / "examples/typescript", tmp_path_factory.mktemp("examples"), client_tarball
    )


@pytest.fixture
def model():
    with ToolCallingModel() as running:
        yield running


@pytest.fixture(params=["vercel-ai", "mastra", "langgraph"])
def framework(request):
    return request.param


@pytest.fixture
def run_example(framework, node, examples, model, server, tenant):
    tenant.author("refunds", "Refund an order", RULE, agent="support")
    # LangChain adds the version to the base URL; the AI SDK expects it there.
    model_url = model.url if framework == "langgraph" else f"{model.url}/v1"

    def run(url=server.url, check=True):
        return node.run(
            *("node", f"{framework}.ts", TASK),
            cwd=examples,
            check=check,
            AFTERWIT_URL=url,
            AFTERWIT_API_KEY=tenant.key,
            ANTHROPIC_BASE_URL=model_url,
            ANTHROPIC_API_KEY=API_KEY,
            **NO_CALLS_HOME,
        )

    return run


def only_episode(tenant):
    runtime = tenant.learn("support")
    assert runtime["learned"] + runtime["set_aside"] == 1
    episode = tenant.episode(
        tenant.get("/v1/episodes/latest", agent_id="support", session_id="chat-1")["episode_id"]
    )
    assert (episode["task"], episode["user_id"], episode["skills_loaded"]) == (TASK, "ines", ["refunds"])
    assert episode["recall_id"]
    viewed, saved = episode["tool_calls"]
    assert [(call["name"], call["arguments"]) for call in (viewed, saved)] == TOOL_CALLS
    assert RULE in viewed["result"]
    assert saved["result"] == "Saved."
    return episode


def test_the_model_sees_what_was_learned_and_the_run_is_recorded_once(run_example, framework, model, tenant):
    assert run_example().stdout.strip() == ANSWER

    first = model.requests[0]
    assert RULE in json.dumps(first["system"])
    required = {tool["name"]: tool["input_schema"]["required"] for tool in first["tools"]}
    assert required == {"skill_view": ["name"], "remember": ["content"]}
    assert "Ines wants refunds in euros." in tenant.memories(agent_id="support", user_id="ines")
    episode = only_episode(tenant)
    assert [said["content"] for said in episode["messages"]] == [TASK, ANSWER]
    assert (episode["framework"], episode["error"]) == (framework, None)


def test_a_failed_run_is_recorded_once_with_what_it_did(run_example, model, tenant):
    model.fails = True
    assert run_example(check=False).returncode == 1

    episode = only_episode(tenant)
    assert episode["outcome"] == "failure"
    assert "The model gave up." in episode["error"]


def test_the_agent_answers_with_the_server_down(run_example, model):
    ran = run_example(url=f"http://127.0.0.1:{free_port()}")

    assert ran.stdout.strip() == ANSWER
    assert "could not recall" in ran.stderr
    assert all(block["text"].strip() for block in model.requests[0]["system"] if isinstance(block, dict))
    assert "remember is unavailable" in json.dumps(model.requests[-1]["messages"])


def test_the_examples_compile_against_the_frameworks_types(node, examples):
    listed = node.run(examples / "node_modules/.bin/tsc", "--listFiles", cwd=examples)
    assert "mastra.ts" in listed.stdout
