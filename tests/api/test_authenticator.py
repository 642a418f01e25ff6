"""Tokens and rate limits at each door of a replica that has them set."""

import json

import pytest

from afterwit import GatewayClient, RecallRequest
from tests.api.console.support import Browser
from tests.api.issuer import AUDIENCE, running_issuer
from tests.api.mcp_support import call_tool
from tests.otlp import Trace, request
from tests.runtime.cli.conftest import Cli
from tests.server import BOOTSTRAP_KEY, eventually, serving

PER_MINUTE = 120
DOORS = ("/v1/recall", "/mcp", "/v1/traces")


@pytest.fixture(scope="module")
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture(scope="module")
def replica(server, issuer):
    with serving(
        server.home,
        AFTERWIT_WORKER_ENABLED="false",
        AFTERWIT_OIDC_ISSUER=issuer.url,
        AFTERWIT_OIDC_AUDIENCE=AUDIENCE,
        AFTERWIT_RATE_LIMIT_PER_MINUTE=str(PER_MINUTE),
        AFTERWIT_IP_RATE_LIMIT_PER_MINUTE="10",
    ) as running:
        eventually(lambda: at_each_door(running, issuer.token(), "127.0.0.2") == {403})
        yield running


def at_each_door(replica, token, address="127.0.0.1"):
    with replica.client(token, **{"X-Forwarded-For": address}) as client:
        return {client.post(door, json={}).status_code for door in DOORS}


def until_limited(client, path="/v1/memories"):
    """Gives the refusal, and the statuses that came before it."""
    earlier = []
    while (response := client.post(path, json={})).status_code != 429:
        earlier.append(response.status_code)
        assert len(earlier) < 10 * PER_MINUTE
    return response, earlier


async def test_a_token_works_over_rest_mcp_and_otlp(replica, issuer, tenant):
    token = issuer.token(tid=tenant.id, scp="afterwit.learn", roles=["admin"])

    await call_tool(replica.url, token, "remember", content="Opens at nine")
    with replica.client(token) as client:
        [episode_id] = client.post("/v1/traces", json=request(Trace().agent(1))).json()["episode_ids"]
        client.post("/v1/admin/api-keys", json={"name": "made with a token"}).raise_for_status()
        assert client.get("/v1/changesets").status_code == 403

    assert (tenant.memories(), tenant.episode(episode_id)["agent_id"]) == (["Opens at nine"], "support")
    assert tenant.get("/v1/admin/audit")[0]["actor"] == "oidc:ann"


def test_a_token_signs_in_to_the_console_with_its_scopes_and_its_rate_limit(replica, issuer, tenant):
    token = issuer.token(tid=tenant.id, scp="learn")
    with Browser(replica.url) as browser, replica.client(token) as flood:
        assert f"Tenant {tenant.id}" in browser.sign_in(token).text
        assert browser.open("review").status == 403

        until_limited(flood)

        assert any("The rate limit is 120" in browser.open("recall").text for _ in range(PER_MINUTE))


def test_a_wrong_token_is_refused_at_every_door(replica, issuer):
    assert at_each_door(replica, issuer.token(scp="learn", aud="another"), "127.0.0.3") == {401}
    assert at_each_door(replica, issuer.token(scp="learn", tid=None)) == {403}


def test_an_issuer_that_hangs_gives_503_and_keys_and_known_tokens_go_on(replica, issuer, tenant):
    unknown = issuer.token(headers={"kid": "next"})
    issuer.answering.clear()
    try:
        eventually(lambda: at_each_door(replica, unknown, "127.0.0.4") == {503})
        for token in (tenant.key, issuer.token(tid=tenant.id, scp="learn")):
            with replica.client(token) as client:
                assert client.get("/v1/memories").status_code == 200
    finally:
        issuer.answering.set()


def test_a_key_over_its_limit_is_told_when_to_retry_and_holds_up_no_other(replica, tenant):
    sibling = tenant.post("/v1/admin/api-keys", {"name": "sibling"})["key"]

    with replica.client(tenant.key) as client:
        refusal, earlier = until_limited(client)
        over_mcp, over_otlp = (until_limited(client, door)[0] for door in DOORS[1:])

    assert len(earlier) >= PER_MINUTE
    assert refusal.json() == {"detail": "The rate limit is 120 requests a minute."}
    assert refusal.headers["Retry-After"] == over_mcp.headers["Retry-After"] == "60"
    assert (over_otlp.json()["code"], over_otlp.headers["Retry-After"]) == (8, "2")
    assert 429 not in at_each_door(replica, sibling)


def test_failures_from_an_address_never_lock_out_good_credentials_from_it(replica, issuer, tenant):
    proxy = "127.0.0.5"
    with replica.client("aw_wrong", **{"X-Forwarded-For": proxy}) as bad:
        refusal, earlier = until_limited(bad)

    assert (set(earlier), refusal.headers["Retry-After"]) == ({401}, "60")
    for good in (tenant.key, issuer.token(tid=tenant.id, scp="learn"), BOOTSTRAP_KEY):
        with replica.client(good, **{"X-Forwarded-For": proxy, "X-Tenant-Id": tenant.id}) as client:
            assert {client.get("/v1/memories").status_code for _ in range(11)} == {200}
    assert at_each_door(replica, "aw_wrong", "127.0.0.6") == {401}


async def test_the_client_slows_to_the_limit(replica, tenant):
    async with GatewayClient(replica.url, tenant.key) as client:
        with replica.client(tenant.key) as flood:
            until_limited(flood)

        assert (await client.recall(RecallRequest(query="refund"))).recall_id


def test_an_import_slows_to_the_limit(replica, tenant, tmp_path):
    runs = tmp_path / "runs.jsonl"
    runs.write_text(json.dumps({"messages": [{"role": "user", "content": "Refund order 7"}], "reward": 0.5}))
    cli = Cli(AFTERWIT_HOME=str(tmp_path), AFTERWIT_URL=replica.url, AFTERWIT_API_KEY=tenant.key)
    with replica.client(tenant.key) as flood:
        until_limited(flood)

    assert cli.json("import", runs, "--agent", "default")["created"] == 1
