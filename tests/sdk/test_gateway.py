import pickle
from urllib.parse import unquote

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit import AskIn, EpisodeIn, GatewayClient, GatewayError, RecallRequest
from afterwit.gateway import path_segment
from tests.sdk.scripted import ScriptedServer

QUERY = RecallRequest(query="refund")


async def test_requests_keep_the_path_prefix_and_carry_the_key():
    server = ScriptedServer()
    async with server.client("https://afterwit.test/team/learn/", tenant_id="acme") as client:
        assert (await client.ask(AskIn(question="How long?"))).answer == "Five days."
    [request] = server.requests
    assert request.url == "https://afterwit.test/team/learn/v1/ask"
    assert request.headers["Authorization"] == "Bearer aw_key"
    assert request.headers["X-Tenant-Id"] == "acme"


async def test_a_retried_upload_keeps_its_key_and_the_next_upload_gets_another():
    server = ScriptedServer(httpx.ReadTimeout(""), httpx.Response(503))
    client, episode = server.client(), EpisodeIn(task="refund")
    await client.record(episode)
    await client.record(episode)
    first, second, third, later = (body["idempotency_key"] for body in server.bodies("/v1/episodes"))
    assert first == second == third != later
    assert episode.idempotency_key is None


async def test_the_callers_own_idempotency_key_is_kept():
    server = ScriptedServer()
    await server.client().record(EpisodeIn(idempotency_key="turn-1"))
    assert server.bodies("/v1/episodes")[0]["idempotency_key"] == "turn-1"


@pytest.mark.parametrize(("status", "attempts"), [(429, 2), (500, 2), (401, 1), (422, 1), (307, 1)])
async def test_only_failures_that_may_pass_are_retried(status, attempts):
    server = ScriptedServer(*[httpx.Response(status, text="no") for _ in range(5)])
    with pytest.raises(GatewayError, match=f"^{status}: no$") as raised:
        await server.client(retries=1).recall(QUERY)
    assert (raised.value.status, len(server.requests)) == (status, attempts)


async def test_an_unreachable_server_is_named_in_the_error():
    with pytest.raises(GatewayError, match=r"http://afterwit\.test \(refused\)") as raised:
        await ScriptedServer(httpx.ConnectError("refused")).client(retries=0).recall(QUERY)
    assert raised.value.status is None


@pytest.mark.parametrize(
    "reply",
    [
        httpx.Response(200, html="<h1>Welcome</h1>"),
        httpx.Response(200, json={"hello": 1}),
        httpx.Response(200, content=b"{", headers={"Content-Type": "application/json"}),
    ],
)
async def test_a_reply_from_some_other_service_is_a_gateway_error(reply):
    with pytest.raises(GatewayError, match="reply"):
        await ScriptedServer(reply).client().recall(QUERY)


@pytest.mark.parametrize("url", ["afterwit.test:8080", "http://afterwit.test:port"])
async def test_a_malformed_url_is_named_in_the_error(url):
    async with GatewayClient(url, "aw_key") as client:
        with pytest.raises(GatewayError, match=f"{url} is not a URL"):
            await client.recall(QUERY)


@pytest.mark.parametrize("key", ["aw_sec\nret", "aw_sec…ret"])
async def test_a_garbled_key_is_refused_without_being_quoted(key):
    with pytest.raises(GatewayError, match="API key") as raised:
        await ScriptedServer().client(api_key=key).recall(QUERY)
    assert "aw_sec" not in str(raised.value)


async def test_any_route_can_be_called_and_unset_parameters_are_left_out():
    server = ScriptedServer(httpx.Response(200, json=[1]), httpx.Response(204))
    client = server.client()
    assert await client.request("GET", "/v1/agents", params={"limit": 5, "after": None}) == [1]
    assert await client.request("DELETE", "/v1/memories/mem_1?why=old") is None
    assert [request.url.query for request in server.requests] == [b"limit=5", b"why=old"]


@given(st.text(min_size=1) | st.sampled_from([".", "..", "a/../b", "a?b#c"]))
def test_any_name_stays_one_part_of_a_route(name):
    url = httpx.URL(f"http://afterwit.test/skills/{path_segment(name)}/SKILL.md")
    _, before, segment, after = url.raw_path.decode().split("/")
    assert (before, unquote(segment), after) == ("skills", name, "SKILL.md")


def test_an_error_survives_the_trip_to_another_process():
    error = pickle.loads(pickle.dumps(GatewayError("404: gone", 404)))
    assert (str(error), error.status) == ("404: gone", 404)
