import pytest

from tests.api.support import at_once
from tests.consulting.support import (
    Model,
    catch_up,
    chat,
    hurry,
    noting_each_task,
    one_after_another,
    own_server,
    reason_for_waiting,
    settings_for,
)

BUDGET = 30_000


@pytest.fixture(scope="module")
def limited():
    with (
        Model() as model,
        own_server(**settings_for(model), AFTERWIT_DAILY_TOKEN_BUDGET=str(BUDGET)) as server,
    ):
        model.reflect, model.ask = noting_each_task, {"answer": "At nine.", "evidence": []}
        yield server


def spent(tenant):
    return sum(row["input_tokens"] + row["output_tokens"] for row in tenant.get("/v1/admin/usage"))


def ask(tenant, words):
    return tenant.http.post(
        "/v1/ask", json={"question": "When does the shop open? " * (words // 5)}
    ).status_code


def test_usage_shows_every_call_with_the_tokens_that_the_provider_counted(tenant, model):
    model.reflect = one_after_another("Sorry?", noting_each_task)
    model.ask = {"answer": "In Ghent.", "evidence": []}
    tenant.remember("Lives near a station", "ines")
    tenant.learn()
    chat(tenant, "Lives in Ghent")
    catch_up(tenant)
    tenant.post("/v1/ask", {"scope": {"user_id": "ines"}, "question": "Where does she live?"})

    usage = tenant.get("/v1/admin/usage")

    assert {row["purpose"]: row["calls"] for row in usage} == {"reflect": 2, "reconcile": 1, "ask": 1}
    for tokens in ("input_tokens", "output_tokens"):
        assert sum(row[tokens] for row in usage) == sum(getattr(call, tokens) for call in model.requests)


def test_calls_made_at_once_cannot_pass_the_budget_together(limited):
    tenant = limited.new_tenant()
    with tenant.http:
        tenant.remember("The shop opens at nine")

        statuses = at_once(lambda _: ask(tenant, 4000), range(12))

        assert set(statuses) == {200, 429}
        assert 0 < spent(tenant) <= BUDGET


def test_a_spent_budget_makes_only_that_tenants_work_with_the_model_wait(limited):
    tenant, other = limited.new_tenant(), limited.new_tenant()
    with tenant.http, other.http:
        tenant.remember("The shop opens at nine")
        for words in (4000, 400, 5):
            while ask(tenant, words) == 200:
                assert spent(tenant) <= BUDGET
        run = chat(tenant, "Lives in Ghent")

        assert ask(tenant, 5) == 429
        assert "budget" in reason_for_waiting(tenant)
        tenant.record_failure("Write a release note", "The note must name the version")
        assert hurry(tenant, tenant.rules) == ["The note must name the version"]
        assert tenant.episode(run)["learning"]["state"] == "pending"
        assert spent(tenant) <= BUDGET

        chat(other, "Lives in Ghent")
        other.learn()
        assert other.memories() == ["Lives in Ghent"]
