import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.support import complaint, pages, told
from tests.server import BOOTSTRAP_KEY, eventually

KEYS = "/v1/admin/api-keys"


@pytest.mark.parametrize("header", ["Bearer clé", "Bearer aw_unknown", "Bearer", "Basic YTpi"])
def test_a_bad_credential_is_unauthorized(tenant, header):
    assert tenant.http.get("/v1/skills", headers={"Authorization": header.encode()}).status_code == 401


def test_a_revoked_key_stops_working_at_once(server, tenant):
    made = tenant.post(KEYS, {"name": "agent"})

    with server.client(made["key"]) as client:
        assert client.get("/v1/skills").status_code == 200
        assert tenant.http.delete(f"{KEYS}/{made['id']}").status_code == 204
        assert client.get("/v1/skills").status_code == 401


def test_a_key_works_until_it_expires_and_is_then_still_listed(server, tenant):
    def expiring(**delay):
        return tenant.http.post(
            KEYS, json={"name": "a", "expires_at": str(datetime.now(UTC) + timedelta(**delay))}
        )

    assert "must lie in the future" in expiring(seconds=-1).text
    with server.client(expiring(days=1).json()["key"]) as client:
        assert client.get("/v1/skills").status_code == 200
    made = eventually(lambda: (response := expiring(seconds=1)).is_success and response.json())
    with server.client(made["key"]) as client:
        eventually(lambda: client.get("/v1/skills").status_code == 401)
        assert "expired" in client.get("/v1/skills").text
    assert tenant.get(KEYS)[-1]["expires_at"] == made["expires_at"]


@pytest.mark.parametrize("field", ["user", "expires_in", "scope"])
def test_a_misspelt_limit_makes_no_key(tenant, field):
    assert field in complaint(tenant.http.post(KEYS, json={"name": "agent", field: "1"}))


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


def test_another_tenant_gets_no_shared_skill_and_earns_no_credit_by_naming_a_tenant_or_a_recall(
    server, tenant
):
    tenant.author("refunds", "Use for refunds.", "Verify identity.", agent="*")
    recall = tenant.recall("refund")
    other = server.new_tenant()

    with other.http as http:
        http.headers["X-Tenant-Id"] = tenant.id
        assert http.get("/v1/skills/refunds").status_code == 404
        assert told(other, "refund") == ""
        other.record("Refund order 7", outcome="failure", recall_id=recall["recall_id"])
        other.learn()

    assert tenant.get("/v1/skills/refunds")["uses"] == 0
    assert told(tenant, "refund") == recall["instructions"]


def test_an_admin_who_names_another_tenant_is_not_silently_given_their_own(tenant):
    assert tenant.http.get("/v1/admin/api-keys", headers={"X-Tenant-Id": "other"}).status_code == 403
