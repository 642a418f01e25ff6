from datetime import UTC, datetime, timedelta

import pytest

from tests.api.support import complaint, pages
from tests.scripted_model import API_KEY, ScriptedModel
from tests.server import eventually, free_port, serving
from tests.workflows.support import RULE, TASK

BACKFILLS, SCHEDULES = "/v1/backfills", "/v1/backfill-schedules"
HOURLY = {"agent_id": "default", "every_minutes": 60, "last_hours": 24}


def start(tenant, **fields):
    return tenant.post(BACKFILLS, {"agent_id": "default", **fields})


def reaching(tenant, backfill, **wanted):
    def check():
        now = tenant.get(f"{BACKFILLS}/{backfill['id']}")
        return wanted.items() <= now.items() and now

    return eventually(check)


def learned_at(tenant, ids):
    return [tenant.episode(each)["learning"]["learned_at"] for each in ids]


def pause_learning(tenant, paused=True):
    tenant.http.patch("/v1/agents/default/settings", json={"paused": paused}).raise_for_status()


def test_it_learns_again_from_the_runs_in_its_range_and_no_others(tenant):
    days = ["2026-02-28T23:59:59Z", *["2026-03-01T00:00:00Z"] * 3, "2026-03-02T00:00:00Z"]
    ids = [tenant.record(TASK, occurred_at=day) for day in days]
    ids.append(tenant.record(TASK, agent="other", occurred_at=days[1]))
    tenant.learn()
    tenant.learn("other")
    before = learned_at(tenant, ids)

    ended = reaching(tenant, start(tenant, since=days[1], until=days[-1], page_size=2), status="completed")

    after = learned_at(tenant, ids)
    assert all(after)
    assert [a != b for a, b in zip(before, after, strict=True)] == [False, True, True, True, False, False]
    assert (ended["total"], ended["done"], ended["set_aside"]) == (3, 3, 0)
    assert eventually(lambda: tenant.get(BACKFILLS, agent_id="default") == [ended])
    assert tenant.get(BACKFILLS, agent_id="other") == []


def test_learning_twice_counts_nothing_twice(tenant):
    tenant.author("refunds", "Use for refunds.", "Verify identity.")
    tenant.record("Refund it", outcome="success", recall_id=tenant.recall("refund")["recall_id"])
    tenant.record("Refund it", outcome="success", skills_loaded=["refunds"])
    tenant.record_failure(TASK, RULE)
    tenant.record_failure("Book a table", "Ask how many guests are coming.", user="ines")
    tenant.learn()
    before = tenant.get("/v1/skills"), tenant.get("/v1/memories", user_id="ines")

    assert reaching(tenant, start(tenant), status="completed")["done"] == 4

    assert all(before)
    assert (tenant.get("/v1/skills"), tenant.get("/v1/memories", user_id="ines")) == before


def test_a_repeat_attaches_and_cancelling_sends_no_more_pages(tenant):
    first, second = tenant.record(TASK), tenant.record(TASK)
    tenant.learn()
    pause_learning(tenant)
    waiting = reaching(tenant, start(tenant, page_size=1), reason="the agent's learning is paused")

    assert start(tenant) == waiting
    tenant.post(f"{BACKFILLS}/{waiting['id']}/cancel")

    assert reaching(tenant, waiting, status="cancelled")["done"] == 0
    assert [tenant.episode(each)["learning"]["state"] for each in (first, second)] == ["pending", "done"]
    assert tenant.post(f"{BACKFILLS}/{waiting['id']}/cancel")["status"] == "cancelled"
    pause_learning(tenant, False)
    assert tenant.learn()["learned"] == 2


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        (BACKFILLS, {"since": "2026-03-02", "until": "2026-03-01"}, "must be before `until`"),
        (BACKFILLS, {"since": "2026-03-02", "last_hours": 1}, "not both"),
        (BACKFILLS, {"from": "2026-03-02"}, "from: Extra inputs"),
        (BACKFILLS, {"last_hours": 10**12}, "last_hours"),
        (SCHEDULES, {"last_hours": 1}, "one of `every_minutes` and `cron`"),
        (SCHEDULES, {"last_hours": 1, "cron": "* * * * * * *"}, "five fields"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(tenant, path, fields, cause):
    assert cause in complaint(tenant.http.post(path, json={"agent_id": "default", **fields}))


@pytest.mark.parametrize(("cron", "cause"), [("0 25 * * *", "Hour"), ("0 3 31 2 *", "never comes")])
def test_a_cron_that_could_never_fire_is_not_stored(tenant, cron, cause):
    response = tenant.http.post(SCHEDULES, json=HOURLY | {"every_minutes": None, "cron": cron})

    assert response.status_code == 400
    assert cause in response.json()["detail"]
    assert tenant.get(SCHEDULES) == []


def test_a_schedule_is_created_once_then_paused_resumed_and_removed(tenant):
    made = tenant.post(SCHEDULES, HOURLY)
    nightly = tenant.post(SCHEDULES, {"agent_id": "other", "cron": "0 3 * * *", "last_hours": 48})
    path = f"{SCHEDULES}/{made['id']}"

    assert datetime.fromisoformat(made["next_run_at"]) <= datetime.now(UTC) + timedelta(hours=1)
    assert nightly["next_run_at"].endswith("T03:00:00Z")
    assert len(pages(tenant, SCHEDULES, limit=1)) == 2
    paused = made | {"paused": True, "next_run_at": None}
    assert tenant.post(f"{path}/pause") == tenant.post(SCHEDULES, HOURLY) == paused
    assert tenant.get(SCHEDULES, agent_id="default") == [paused]
    assert tenant.post(f"{path}/resume")["next_run_at"]
    assert [tenant.http.delete(path).status_code for _ in range(2)] == [204, 404]
    assert [each["id"] for each in tenant.get(SCHEDULES)] == [nightly["id"]]


def test_another_tenant_can_neither_see_nor_change_them(server, tenant):
    backfill, schedule = start(tenant), tenant.post(SCHEDULES, HOURLY)
    eventually(lambda: tenant.get(BACKFILLS))
    other = server.new_tenant()

    with other.http as http:
        assert (other.get(BACKFILLS), other.get(SCHEDULES)) == ([], [])
        responses = [
            http.get(f"{BACKFILLS}/{backfill['id']}"),
            http.post(f"{BACKFILLS}/{backfill['id']}/cancel"),
            http.post(f"{SCHEDULES}/{schedule['id']}/pause"),
            http.delete(f"{SCHEDULES}/{schedule['id']}"),
        ]
    assert {response.status_code for response in responses} == {404}


@pytest.mark.full
def test_with_temporal_down_it_says_so(tmp_path):
    with serving(tmp_path / "home", TEMPORAL_ADDRESS=f"127.0.0.1:{free_port()}") as server:
        tenant = server.new_tenant()
        with tenant.http as http:
            responses = [
                http.post(BACKFILLS, json={"agent_id": "default"}),
                http.get(BACKFILLS),
                http.post(SCHEDULES, json=HOURLY),
            ]
            assert tenant.get(SCHEDULES) == []
    assert {(each.status_code, each.json()["detail"][:26]) for each in responses} == {
        (503, "Temporal cannot be reached")
    }


@pytest.mark.full
def test_the_model_reads_runs_again_only_if_that_is_allowed(tmp_path):
    nothing_new = {"verdicts": [], "marks": [], "edits": [], "memories": []}
    with (
        ScriptedModel(lambda request: nothing_new) as model,
        serving(tmp_path / "home", AFTERWIT_LLM_BASE_URL=model.url, ANTHROPIC_API_KEY=API_KEY) as server,
    ):
        tenant = server.new_tenant()
        with tenant.http as http:
            tenant.record_failure(TASK, RULE)
            tenant.learn()

            for refused in (
                http.post(BACKFILLS, json={"agent_id": "default"}),
                http.post(SCHEDULES, json=HOURLY),
            ):
                assert refused.status_code == 409
                assert "spends tokens" in refused.json()["detail"]
            assert len(model.calls) == 1
            reaching(tenant, start(tenant, use_model=True), status="completed")
            assert len(model.calls) == 2
