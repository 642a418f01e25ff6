"""Other settings than the shared server's, and workers that are killed."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.consulting.support import (
    Model,
    catch_up,
    chat,
    deciding,
    fail,
    hurry,
    noting_each_task,
    own_server,
    settings_for,
)
from tests.scripted_model import Hang
from tests.server import eventually


@contextmanager
def worker_until_killed(server, model):
    environment = os.environ | settings_for(model) | {"AFTERWIT_HOME": str(server.home)}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "afterwit.runtime", "worker"], env=environment
    ) as worker:
        try:
            yield
        finally:
            worker.kill()


@pytest.mark.full
def test_an_openai_compatible_server_reflects_reconciles_and_answers():
    settings = {"AFTERWIT_LLM_PROVIDER": "openai_compatible", "AFTERWIT_LLM_MODEL": "local"}
    with Model() as model, own_server(**settings, AFTERWIT_LLM_BASE_URL=f"{model.url}/v1") as server:
        model.reflect, model.reconcile = noting_each_task, deciding("supersede", ["Lives"])
        model.ask = lambda data: {"answer": data["evidence"][0]["text"], "evidence": []}
        tenant = server.new_tenant()
        with tenant.http:
            tenant.remember("Lives in Porto", "ines")
            chat(tenant, "Lives in Ghent")
            tenant.learn()
            answer = tenant.post(
                "/v1/ask", {"scope": {"user_id": "ines"}, "question": "Where does she live?"}
            )

            assert tenant.memories() == [answer["answer"]] == ["Lives in Ghent"]
            assert {(request.api, request.model) for request in model.requests} == {("chat", "local")}


def test_with_the_provider_set_to_none_no_text_leaves_even_with_a_key():
    with Model() as model, own_server(**settings_for(model), AFTERWIT_LLM_PROVIDER="none") as server:
        tenant = server.new_tenant()
        with tenant.http:
            tenant.remember("The shop opens at nine")
            tenant.remember("The shop opens at ten")
            tenant.record_failure("Write a release note", "The note must name the version")

            assert tenant.learn()["learned"] == 1
            assert tenant.rules() == ["The note must name the version"]
            assert (
                tenant.http.post("/v1/ask", json={"question": "When does the shop open?"}).status_code == 503
            )
            assert model.requests == tenant.get("/v1/admin/usage") == []


@pytest.mark.full
def test_calls_that_always_time_out_are_capped_shown_and_can_be_retried():
    with Model() as model, own_server(**settings_for(model), AFTERWIT_LLM_TIMEOUT_SECONDS="1") as server:
        model.reflect = Hang()
        tenant = server.new_tenant()
        with tenant.http:
            run = chat(tenant, "Lives in Ghent")

            assert "in time" in catch_up(tenant)["last_failure"]["reason"]
            tenant.learn()
            assert tenant.episode(run)["learning"]["state"] == "failed"
            assert len(model.calls) == 6
            assert sum(row["calls"] for row in tenant.get("/v1/admin/usage")) >= 6

            model.reflect = noting_each_task
            tenant.post("/v1/agents/default/retry")
            assert eventually(tenant.memories) == ["Lives in Ghent"]


@pytest.mark.full
def test_each_run_is_learned_from_once_when_calls_end_out_of_order_and_the_worker_is_killed():
    with Model() as model, own_server(**settings_for(model), AFTERWIT_WORKER_ENABLED="false") as server:
        held = Hang()
        model.reflect = lambda data: held if data["runs"][0]["task"][-1] in "02" else noting_each_task(data)
        tenant = server.new_tenant()
        with tenant.http:
            tenant.author("plots", "Use for plots.", "Measure twice.")

            def record(n):
                return fail(tenant, f"Owns plot {n}", f"user-{n}", skills_loaded=["plots"])

            runs = [record(n) for n in range(5)]
            with worker_until_killed(server, model):
                hurry(tenant, lambda: len(tenant.memories()) == 2 and len(model.calls) == 4)
            runs.append(record(5))
            model.reflect = noting_each_task
            with worker_until_killed(server, model):
                assert tenant.learn()["learned"] == 6

            saved = sorted((m["user_id"], m["content"], m["sources"]) for m in tenant.get("/v1/memories"))
            assert saved == [(f"user-{n}", f"Owns plot {n}", [run]) for n, run in enumerate(runs)]
            assert tenant.get("/v1/skills/plots")["uses"] == 6
            assert len(model.calls) == 8
