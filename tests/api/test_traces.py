import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from google.rpc.status_pb2 import Status
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from afterwit.service.traces import MAX_SPANS_OF_A_KIND, tidy_traces
from afterwit.store import traces
from tests.api.support import at_once, episode_count, everything_stored, post_raw, told
from tests.otlp import Trace, request, send, tools
from tests.public_data import public_data

PROTOBUF = {"Content-Type": "application/x-protobuf"}
ANN = {"user.id": "ann"}
RULE = "Refunds over 500 euros need a manager's approval."
FAILED = {"afterwit.verification.passed": False, "afterwit.verification.details": RULE}


@pytest.fixture
def trace():
    return Trace()


def test_a_span_that_comes_before_its_root_waits_for_it(tenant, trace):
    assert send(tenant, trace.chat(2, 1, "Refund me.", "Done.")) == []
    root = trace.agent(1, values={"afterwit.recall_id": "rc_1"})
    [episode] = send(tenant, root, path="/otlp/v1/traces", resource={"afterwit.user_id": "ann"})
    told_of = [episode[name] for name in ("agent_id", "user_id", "recall_id", "task")]
    assert told_of == ["support", "ann", "rc_1", "Refund me."]
    assert episode_count(tenant) == 0


def test_a_resent_span_counts_once_and_two_like_calls_twice(tenant, trace):
    lookup = trace.tool(2, 1, "lookup")
    send(tenant, lookup, lookup)
    send(tenant, lookup, trace.agent(1))
    [episode] = send(tenant, trace.tool(3, 1, "refund"), trace.tool(4, 1, "refund"))
    assert tools(episode) == ["lookup", "refund", "refund"]


def test_batches_that_arrive_at_once_make_one_episode(tenant, trace):
    spans = [trace.agent(1), *(trace.tool(n, 1, f"step{n}") for n in range(2, 7))]
    at_once(lambda span: send(tenant, span), spans)
    [episode] = send(tenant, spans[0])
    assert (tools(episode), episode_count(tenant, "support")) == ([f"step{n}" for n in range(2, 7)], 1)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_spans_in_any_order_and_any_batches_give_the_same_episodes(tenant, data):
    shapes = [
        (data.draw(st.sampled_from("aabctuh")), data.draw(st.integers(1, n - 1)) if n > 1 else None)
        for n in range(1, data.draw(st.integers(2, 7)) + 1)
    ]

    def episodes(batches):
        trace, seen = Trace(), set()
        make = {
            "a": lambda *at: trace.agent(*at, "triage"),
            "b": lambda *at: trace.agent(*at, "billing", {"user.id": "bob"}, error="Declined"),
            "c": lambda *at: trace.chat(*at, f"Question {at}", f"Answer {at}"),
            "t": lambda *at: trace.tool(*at, f"tool {at}"),
            "u": lambda *at: trace.span(*at, ANN),
            "h": lambda *at: trace.span(*at, {"http.method": "GET"}),
        }
        spans = [make[kind](number, parent) for number, (kind, parent) in enumerate(shapes, 1)]
        for batch in filter(None, batches):
            seen.update(tenant.post("/v1/traces", request(*(spans[at] for at in batch)))["episode_ids"])
        replies = [tenant.http.get(f"/v1/episodes/{episode_id}") for episode_id in seen]
        own = dict.fromkeys(("id", "created_at", "metadata", "learning"))
        return sorted(json.dumps(reply.json() | own) for reply in replies if reply.is_success)

    everything = list(range(len(shapes)))
    order = data.draw(
        st.permutations(everything + data.draw(st.lists(st.sampled_from(everything), max_size=2)))
    )
    batches = [[]]
    for at in order:
        batches[-1].append(at)
        batches += [[]] if data.draw(st.booleans()) else []
    assert episodes(batches) == episodes([everything])


def test_a_late_span_is_learned_from_and_its_run_counts_once(tenant, trace):
    task = "Refund order 7 of 900 euros"
    skill = tenant.author("refunds", "Refund an order", "Check the order first.", agent="support")
    recall = {"afterwit.recall_id": tenant.recall(task, agent="support")["recall_id"]}
    root = trace.agent(1, values=recall | {"afterwit.outcome": "success"})
    [early] = send(tenant, root, trace.chat(2, 1, task, "Done."))
    tenant.learn("support")
    assert send(tenant, root)[0]["learning"]["state"] == "done"

    send(tenant, trace.span(3, 1, FAILED))
    assert tenant.learn("support")["learned"] == 1
    assert tenant.episode(early["id"])["learning"]["reward"] == 0
    assert RULE in told(tenant, task, agent="support")
    assert tenant.get(f"/v1/skills/{skill['skill_id']}")["uses"] == 1


def test_a_run_that_turns_out_to_be_a_users_takes_its_lessons_and_feedback_with_it(tenant, trace):
    task = "Refund order 7 of 900 euros"
    [early] = send(tenant, trace.agent(1, values=FAILED), trace.chat(2, 1, task, "Done."))
    tenant.feedback(early["id"], 0.25)
    tenant.learn("support")
    assert RULE in told(tenant, task, agent="support", user="bob")

    [late] = send(tenant, trace.span(3, 1, ANN))
    assert (late["id"], late["user_id"], late["feedback"]["score"]) == (early["id"], "ann", 0.25)
    assert RULE not in told(tenant, task, agent="support", user="bob")
    tenant.learn("support")
    assert RULE in told(tenant, task, agent="support", user="ann")


def test_waiting_spans_are_redacted_and_can_be_erased_by_their_user(server, tenant, trace):
    login = {"gen_ai.tool.call.arguments": '{"password": "hunter2secret"}', "http.url": "/not-needed"}
    send(tenant, trace.tool(2, 1, "sign_in", login), Trace().tool(2, 1, "anothers_call"))
    send(tenant, trace.chat(3, 1, "I am zed@example.com", "Hello.", values={"user.id": "zed"}))
    stored = everything_stored(server, tenant)
    assert [text for text in ("hunter2secret", "zed@example.com", "not-needed") if text in stored] == []
    assert all(",zed," in row for row in stored.splitlines() if "sign_in" in row)
    assert "sign_in" in tenant.http.get("/v1/admin/users/zed").text
    tenant.http.delete("/v1/admin/users/zed").raise_for_status()
    stored = everything_stored(server, tenant)
    assert [text for text in ("zed", "sign_in", "anothers_call") if text in stored] == ["anothers_call"]


def test_a_trace_whose_root_never_comes_is_settled_and_later_purged(server, services, tenant, trace):
    whole, now = Trace(), datetime.now(UTC)
    send(tenant, trace.chat(2, 1, "Refund me.", "Done."), whole.agent(1), whole.tool(2, 1, "refund"))

    def after(**time):
        tidy_traces(services.core, now + timedelta(**time))
        with services.core.database.autocommit(tenant.id) as tx:
            return episode_count(tenant), set(traces.spans_of(tx, [trace.id, whole.id]))

    assert after(minutes=29) == (0, {trace.id, whole.id})
    assert after(minutes=31) == (1, {trace.id, whole.id})
    assert after(minutes=61) == (1, {trace.id})
    assert after(hours=25) == (1, set())
    for _ in range(2):
        assert [tools(episode) for episode in send(tenant, whole.agent(1))] == [["refund"]]


def test_spans_past_the_cap_are_reported_and_the_root_still_fits(tenant, trace):
    calls = [trace.tool(n, 1, "poll") for n in range(2, MAX_SPANS_OF_A_KIND + 5)]
    reply = tenant.post("/v1/traces", request(*calls, trace.agent(1)))
    assert reply["partialSuccess"]["rejectedSpans"] == "3"
    assert "at most 1,000 tool spans" in reply["partialSuccess"]["errorMessage"]
    assert len(tenant.episode(*reply["episode_ids"])["tool_calls"]) == MAX_SPANS_OF_A_KIND


def test_our_own_spans_and_inner_http_spans_leave_nothing(server, tenant, trace):
    send(tenant, trace.agent(1), resource={"afterwit.internal": True})
    send(tenant, trace.span(2, 1, {"http.method": "GET"}))
    assert trace.id not in everything_stored(server, tenant)


def test_a_bad_span_is_counted_and_the_rest_are_stored(tenant, trace):
    bad_number = Trace().span(1, attributes=[{"key": "n", "value": {"intValue": "abc"}}])
    reply = tenant.post("/v1/traces", request(bad_number, trace.span(2, traceId="12"), 7, trace.agent(1)))
    assert (reply["partialSuccess"]["rejectedSpans"], len(reply["episode_ids"])) == ("3", 1)
    assert "intValue" in reply["partialSuccess"]["errorMessage"]


def test_protobuf_is_answered_in_protobuf(tenant):
    body = service.ExportTraceServiceRequest(
        resource_spans=[{"scope_spans": [{"spans": [{"name": "no id"}]}]}]
    )
    reply = post_raw(tenant, "/v1/traces", body.SerializeToString(), **PROTOBUF)
    assert reply.headers["content-type"] == PROTOBUF["Content-Type"]
    assert service.ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans == 1
    assert post_raw(tenant, "/v1/traces", b"", **PROTOBUF).status_code == 200
    refusal = post_raw(tenant, "/v1/traces", b"\xff", **PROTOBUF)
    assert (refusal.status_code, "protobuf" in Status.FromString(refusal.content).message) == (400, True)


@pytest.mark.parametrize(
    ("query", "body", "headers", "status", "cause"),
    [
        ("", b"{", {}, 400, "JSON"),
        ("", b'{"resourceSpans": 1}', {}, 400, "resourceSpans"),
        ("", b"not gzip", {"Content-Encoding": "gzip"}, 400, "gzip"),
        ("", gzip.compress(b" " * 5_000_000), {"Content-Encoding": "gzip"}, 413, "larger"),
        ("", b"{}", {"Content-Type": "text/plain"}, 415, "application/json"),
        ("", b"{}", {"Authorization": "Bearer wrong"}, 401, "key"),
        ("?lane=slow", b"{}", {}, 400, "lane"),
    ],
    ids=["json", "shape", "gzip", "size", "type", "key", "lane"],
)
def test_a_refusal_is_a_status_that_names_the_cause(tenant, query, body, headers, status, cause):
    reply = post_raw(tenant, f"/v1/traces{query}", body, **headers)
    assert reply.status_code == status
    assert cause in reply.json()["message"]


FORECAST = "Provide a 3-day weather forecast for New York City."
FORECASTS = ["temperature_forecast", "precipitation_forecast"]
RECORDED = {
    "genai-adk-messages": [("assistant", None, "Hello, who are you?", [], "I am a helpful")],
    "genai-adk-helm-tempo": [
        ("helm_agent", "admin@kagent.dev", "list all helm releases", ["helm_list_releases"], "There are two ")
    ],
    "openinference-crewai-weather": [
        ("weather-forecaster", "demo-user", FORECAST, FORECASTS, "Hello! 👋 Welco")
    ],
    "openinference-langchain-rag": [
        ("default", None, "what was meta's revenue in Q4 2023", [], "Meta Platforms")
    ],
    "vercel-ai-sdk-tools": [
        ("default", None, "What is 2 + 2?", [], "The provided m"),
        (
            "default",
            None,
            "Calculate step by step: What is (123 + 456) * 2?",
            ["calculator"] * 2,
            "Perfect! 579 ×",
        ),
        ("default", None, "What is 15% of 240?", ["calculator"], "15% of 240 is "),
        ("default", None, FORECAST, FORECASTS, "Great! Here's "),
    ],
}


@pytest.mark.parametrize("name", RECORDED)
def test_real_traces_are_imported_as_the_runs_that_they_record(tenant, name):
    body = public_data(f"otlp-traces/{name}.json").read_bytes()
    first, again = (post_raw(tenant, "/v1/traces?lane=backfill", body).json() for _ in range(2))
    assert again == first | {"created": 0}
    episodes = sorted(map(tenant.episode, first["episode_ids"]), key=lambda episode: episode["occurred_at"])
    assert RECORDED[name] == [
        (e["agent_id"], e["user_id"], e["task"], tools(e), (e["error"] or e["messages"][-1]["content"])[:14])
        for e in episodes
    ]
    assert all(e["learning"]["lane"] == "backfill" and e["occurred_at"] < "2026-10" for e in episodes)
