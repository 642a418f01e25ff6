"""Each example runs as a user would run it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agent_model import (
    ANSWER,
    FACT,
    REFUSE,
    TASK,
    AgentModel,
    listening,
    only_episode,
    prepare_support,
    say,
    use,
)
from tests.server import free_port

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"
WITH_TOOLS = ["anthropic", *(pytest.param(name, marks=pytest.mark.full) for name in ("maf", "langgraph"))]
ALL = [*WITH_TOOLS, pytest.param("temporal", marks=pytest.mark.full)]


@pytest.fixture
def run(server, services, tenant):
    prepare_support(tenant)

    def run_example(name, model, afterwit_url=server.url):
        with listening(model) as url:
            environment = {
                "PATH": os.environ["PATH"],
                "AFTERWIT_URL": afterwit_url,
                "AFTERWIT_API_KEY": tenant.key,
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "stand-in",
                "TEMPORAL_ADDRESS": services.local_temporal.address,
                "LANGSMITH_TRACING": "false",
                "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
            }
            command = [sys.executable, EXAMPLES / f"{name}_agent.py", TASK]
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=150)

    return run_example


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_the_model_sees_what_was_recalled_and_the_run_is_one_whole_episode(run, tenant, name):
    model = AgentModel(use("skill_view", name="invoices"), say(ANSWER))

    done = run(name, model)

    assert done.stdout.strip() == ANSWER, done.stderr
    episode = only_episode(tenant)
    (call,) = episode["tool_calls"]
    assert FACT in model.system
    assert (call["arguments"], episode["skills_loaded"]) == ({"name": "invoices"}, ["invoices"])
    assert "Attach the PDF." in call["result"]
    assert episode["messages"][-1]["content"] == ANSWER


@pytest.mark.parametrize("name", ALL)
def test_a_failed_run_is_one_episode(run, tenant, name):
    assert run(name, AgentModel(REFUSE)).returncode == 1

    episode = only_episode(tenant)
    assert episode["outcome"] == "failure"
    assert "Scripted failure" in episode["error"]


@pytest.mark.parametrize("name", ALL)
def test_the_agent_runs_with_the_server_down(run, name):
    done = run(name, AgentModel(say(ANSWER)), f"http://127.0.0.1:{free_port()}")

    assert (done.returncode, done.stdout.strip()) == (0, ANSWER), done.stderr


@pytest.mark.full
def test_a_workflow_whose_steps_are_retried_is_one_episode(run, tenant):
    model, paths = AgentModel(REFUSE, say(ANSWER)), []

    def lose_each_first_reply(path, body):
        reply = tenant.http.post(path, content=body, headers={"Content-Type": "application/json"})
        paths.append(path)
        return 502 if paths.count(path) == 1 else reply.status_code, "application/json", reply.text

    with listening(lose_each_first_reply) as url:
        done = run("temporal", model, url)

    assert done.stdout.strip() == ANSWER, done.stderr
    assert FACT in model.system
    assert paths.count("/v1/episodes") == 2
    assert [each["content"] for each in only_episode(tenant)["messages"]] == [TASK, ANSWER]
