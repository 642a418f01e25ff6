import re

import httpx
import pytest

from tests.api.support import pages, told
from tests.server import BOOTSTRAP_KEY

KEYS = "/v1/admin/api-keys"
AGENT = "/v1/agents/{agent_id}"
SCOPE_OF_ROUTE = {
    "POST /v1/skills": "review",
    "POST /v1/skills/import": "review",
    "POST /v1/skills/{skill_id}/pin": "review",
    "POST /v1/skills/{skill_id}/rollback": "review",
    "POST /v1/skills/{skill_id}/archive": "review",
    "POST /v1/skills/{skill_id}/restore": "review",
    "DELETE /v1/skills/{skill_id}": "review",
    f"POST {AGENT}/reflect": "review",
    f"POST {AGENT}/retry": "review",
    f"PATCH {AGENT}/settings": "review",
    f"POST {AGENT}/packs": "review",
    f"POST {AGENT}/packs/rollback": "review",
    f"GET {AGENT}/packs/{{pack_id}}/files": "review",
    f"GET {AGENT}/events": "review",
    f"POST {AGENT}/workspace/files": "review",
    f"POST {AGENT}/workspace/prune": "review",
    f"POST {AGENT}/teacher-artifacts": "review",
    f"DELETE {AGENT}/teacher-artifacts/{{artifact_id}}": "review",
    "POST /v1/backfills": "review",
    "GET /v1/backfills": "review",
    "GET /v1/backfills/{backfill_id}": "review",
    "POST /v1/backfills/{backfill_id}/cancel": "review",
    "POST /v1/backfill-schedules": "review",
    "GET /v1/backfill-schedules": "review",
    "POST /v1/backfill-schedules/{schedule_id}/pause": "review",
    "POST /v1/backfill-schedules/{schedule_id}/resume": "review",
    "DELETE /v1/backfill-schedules/{schedule_id}": "review",
    "POST /v1/skills/{skill_id}/evolve": "review",
    "GET /v1/changesets": "review",
    "GET /v1/changesets/{changeset_id}/proposal": "review",
    "POST /v1/changesets/{changeset_id}/review": "review",
    "POST /v1/memories/{memory_id}/approve": "review",
    "PATCH /v1/memories/{memory_id}": "review",
    "DELETE /v1/memories/{memory_id}": "review",
    f"POST {AGENT}/curate": "review",
    f"POST {AGENT}/replay": "review",
    f"GET {AGENT}/export": "review",
    "GET /v1/admin/audit": "admin",
    "GET /v1/admin/users/{user_id}": "admin",
    "DELETE /v1/admin/users/{user_id}": "admin",
    "GET /v1/admin/webhook-deliveries": "admin",
    "POST /v1/admin/webhook-deliveries/{delivery_id}/retry": "admin",
    "GET /v1/admin/usage": "admin",
    f"GET {KEYS}": "admin",
    f"POST {KEYS}": "admin",
    f"DELETE {KEYS}/{{key_id}}": "admin",
}


@pytest.fixture(scope="module")
def routes(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    return {f"{method.upper()} {path}" for path in paths if path.startswith("/v1") for method in paths[path]}


def status(client, route):
    method, path = route.split()
    return client.request(method, re.sub(r"\{\w+\}", "unknown", path), json={}).status_code


def test_every_route_needs_a_key(server, routes):
    with httpx.Client(base_url=server.url) as anonymous:
        assert {status(anonymous, route) for route in routes} == {401}
        assert anonymous.get("/v1/skills").headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("scope", ["learn", "review", "admin"])
def test_a_key_opens_the_routes_of_its_scope_and_no_others(server, tenant, routes, scope):
    with server.client(tenant.post(KEYS, {"name": "narrow", "scopes": [scope]})["key"]) as client:
        opened = {route for route in routes if status(client, route) != 403}

    assert opened == {route for route in routes if SCOPE_OF_ROUTE.get(route, "learn") == scope}


@pytest.mark.parametrize("header", ["Bearer clé", "Bearer aw_unknown", "Bearer", "Basic YTpi"])
def test_a_bad_credential_is_unauthorized(tenant, header):
    assert tenant.http.get("/v1/skills", headers={"Authorization": header.encode()}).status_code == 401


def test_a_revoked_key_stops_working_at_once(server, tenant):
    made = tenant.post(KEYS, {"name": "agent"})

    with server.client(made["key"]) as client:
        assert client.get("/v1/skills").status_code == 200
        assert tenant.http.delete(f"{KEYS}/{made['id']}").status_code == 204
        assert client.get("/v1/skills").status_code == 401


def test_keys_are_listed_with_their_last_use_and_without_their_secret(tenant):
    made = tenant.post(KEYS, {"name": "agent"})

    (used,), (unused,) = pages(tenant, KEYS, limit=1)

    assert re.fullmatch(r"aw_[\w-]{43}", made["key"])
    assert used["last_used_at"]
    assert unused.pop("created_at")
    unset = dict.fromkeys(("agent_id", "user_id", "expires_at", "last_used_at"))
    assert unused == {"id": made["id"], "name": "agent", "scopes": ["learn"], **unset}


def test_an_unknown_scope_is_refused_by_name(tenant):
    response = tenant.http.post(KEYS, json={"name": "agent", "scopes": ["learn", "root"]})

    assert response.status_code == 400
    assert "'root'" in response.json()["detail"]


def test_the_bootstrap_key_acts_in_the_tenant_that_it_names(server, tenant):
    tenant.remember("Opens at nine")

    with server.client(BOOTSTRAP_KEY) as admin:
        assert len(admin.get("/v1/memories", headers={"X-Tenant-Id": tenant.id}).json()) == 1
        assert admin.get("/v1/memories").status_code == 400
        assert admin.get("/v1/memories", headers={"X-Tenant-Id": "a/b"}).status_code == 400


def test_another_tenant_can_neither_see_nor_change_anything(server, tenant):
    episode_id = tenant.record("Refund order 7", session_id="chat-1")
    memory_id = tenant.remember("Refunds take five days")
    skill_id = tenant.author("refunds", "Use for refunds.", "Verify identity.", agent="*")["skill_id"]
    (key,) = tenant.get(KEYS)
    recall = tenant.recall("refund")
    other = server.new_tenant()

    with other.http as http:
        http.headers["X-Tenant-Id"] = tenant.id
        responses = [
            http.get(f"/v1/episodes/{episode_id}"),
            http.get("/v1/episodes/latest?session_id=chat-1"),
            http.get(f"/v1/skills/{skill_id}"),
            http.get(f"/v1/skills/{skill_id}/SKILL.md"),
            http.get("/v1/skills/refunds"),
            http.post("/v1/feedback", json={"episode_id": episode_id, "score": 0}),
            http.post("/v1/memories", json={"content": "Refunds take a year", "replaces": memory_id}),
            http.delete(f"{KEYS}/{key['id']}"),
        ]
        assert [response.status_code for response in responses] == [404] * len(responses)
        assert (other.memories(), other.rules(), other.get("/v1/agents")) == ([], [], [])
        assert told(other, "refund") == ""
        other.record("Refund order 7", outcome="failure", recall_id=recall["recall_id"])
        other.learn()

    assert tenant.episode(episode_id)["feedback"] is None
    assert tenant.get("/v1/skills/refunds")["uses"] == 0
    assert told(tenant, "refund") == recall["instructions"]


def test_an_admin_who_names_another_tenant_is_not_silently_given_their_own(tenant):
    assert tenant.http.get("/v1/admin/api-keys", headers={"X-Tenant-Id": "other"}).status_code == 403
