import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.contextvars import bound_contextvars, get_contextvars

from afterwit.api.gateway import Gateway
from tests.server import eventually


def samples(server, name):
    families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def total(server, name, **labels):
    return sum(sample.value for sample in samples(server, name) if labels.items() <= sample.labels.items())


@pytest.mark.parametrize(("path", "status"), [("/healthz", "ok"), ("/readyz", "ready")])
def test_health_needs_no_key(server, path, status):
    assert httpx.get(server.url + path).json() == {"status": status}


def test_recalls_and_new_runs_are_counted(server, tenant):
    recalls, runs = total(server, "afterwit_recalls_total"), total(server, "afterwit_episodes_total")

    tenant.recall("anything")
    for key in ("a", "b", "a"):
        tenant.record("Say hello", idempotency_key=key)

    assert total(server, "afterwit_recalls_total") == recalls + 1
    assert total(server, "afterwit_episodes_total") == runs + 2


def test_a_run_that_waits_shows_as_backlog_and_lag(server, tenant):
    tenant.http.patch("/v1/agents/default/settings", json={"paused": True}).raise_for_status()
    tenant.record("Say hello")

    eventually(lambda: total(server, "afterwit_learning_lag_seconds", queue="live") > 0)

    assert total(server, "afterwit_backlog", queue="live") >= 1
    assert total(server, "afterwit_postgres_up") == 1
    assert samples(server, "afterwit_retention_lag_seconds")
    assert tenant.id not in httpx.get(f"{server.url}/metrics").text


def test_a_request_is_logged_by_its_id_and_route_without_the_users_id(server, tenant):
    tenant.http.get("/v1/profiles/default/wombat?for=wombat", headers={"X-Request-Id": tenant.id})

    (line,) = eventually(lambda: server.log_lines(request_id=tenant.id))

    assert (line["method"], line["route"], line["status"]) == (
        "GET",
        "/v1/profiles/{agent_and_user}",
        404,
    )
    assert "wombat" not in server.log.read_text()


async def test_an_operations_thread_knows_the_request_id(services):
    with bound_contextvars(request_id="trace-7"):
        known = await Gateway(services.core, nudger=None).run(lambda core: get_contextvars())

    assert known["request_id"] == "trace-7"


def test_a_step_of_learning_is_logged_with_its_workflow(server, tenant):
    tenant.record("Say hello")

    line, *_ = server.log_lines(workflow_id=tenant.learn()["workflow_id"])

    assert (line["event"], line["step"]) == ("Step done", "take_stock")


@pytest.mark.parametrize("framework", ["generic", "typescript", "openclaw", "claude-code"])
def test_runs_from_our_own_clients_and_importers_are_counted_by_name(server, tenant, framework):
    tenant.record("Say hello", framework=framework)

    assert framework in {sample.labels["framework"] for sample in samples(server, "afterwit_episodes_total")}


def test_callers_cannot_add_metric_series(server, tenant):
    def series_after(numbers):
        for number in numbers:
            tenant.record("Say hello", agent="bot", framework=f"framework-{number}")
            tenant.http.get(f"/v1/episodes/ep_{number}")
            tenant.http.get(f"/nowhere/{number}")
        counts = samples(server, "afterwit_episodes_total") + samples(server, "afterwit_http_seconds_count")
        return [sample.labels for sample in counts if sample.labels.get("route") != "/metrics"]

    first = series_after([0])

    assert {"route": "/v1/episodes/{episode_id}", "method": "GET", "status": "404"} in first
    assert series_after(range(1, 20)) == first


@pytest.mark.parametrize("path", ["/healthz", "/nowhere", "/v1/skills?limit=0"])
def test_a_request_id_is_echoed(tenant, path):
    assert tenant.http.get(path, headers={"X-Request-Id": "trace-7"}).headers["x-request-id"] == "trace-7"


def test_a_missing_or_unsafe_request_id_is_replaced_by_a_new_one(tenant):
    offers = [{}, {}, {"X-Request-Id": "<script>"}, {"X-Request-Id": "a" * 500}]

    ids = {tenant.http.get("/healthz", headers=offer).headers["x-request-id"] for offer in offers}

    assert [len(each) for each in ids] == [32] * len(offers)


def test_no_path_redirects(tenant):
    assert tenant.http.get("/v1/skills/").status_code == 404
