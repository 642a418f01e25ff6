"""Any body gives runs that can be stored, rejected spans, or an error of our own."""

import json
from collections import Counter

from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from afterwit.api.otlp import spans_in_json, spans_in_protobuf
from afterwit.learning.traces.reading import SpanReader
from afterwit.learning.traces.runs import runs_in
from afterwit.service.errors import BadRequestError
from tests.fuzzing import damaged
from tests.otlp import Trace, request

TRACE = Trace()
TRACE.id = "ab" * 16
CALL = {"id": "c1", "function": {"name": "find", "arguments": '{"order": 1}'}}
CONTENT = [
    {"role": "user", "parts": [{"type": "text", "content": "Refund it"}]},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "find"}],
        "tool_calls": [CALL],
    },
    {"role": "tool", "tool_call_id": "c1", "content": {"content": [{"type": "text", "text": "none"}]}},
    {"kwargs": {"type": "ai", "content": "Done"}},
    ["user", "Thanks"],
]
PAYLOADS = (
    CONTENT,
    {"messages": CONTENT},
    {"raw": "Done", "description": "Refund it", "expected_output": "A refund", "prompt": "Go"},
    {"tool_string": "find", "calling": "tool_name='find' arguments={'order': 1}"},
)
KEYS = (
    *(
        "gen_ai.input.messages",
        "gen_ai.output.messages",
        "input.value",
        "output.value",
        "ai.response.toolCalls",
    ),
    *("gen_ai.tool.call.result", "gen_ai.prompt.0.content", "user.id", "gen_ai.agent.name", "error.type"),
)


def sample(values):
    event = {"name": "gen_ai.choice", "attributes": [{"key": "message", "value": {"stringValue": "Done"}}]}
    return request(
        TRACE.agent(1, values={"user.id": "ann", "afterwit.verification.passed": False} | values),
        TRACE.chat(2, 1, "Refund it", "Done", values=values, events=[event]),
        TRACE.tool(
            3, 1, "find", {"gen_ai.tool.call.arguments": {"order": [1]}} | values, error="No such order"
        ),
        resource={"telemetry.sdk.name": "opentelemetry"},
    )


def protobuf_sample():
    sent = sample({})
    for span in sent["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span.update(traceId="A" * 21 + "Q==", spanId="AAAAAAAAAAE=", parentSpanId="")
    return ParseDict(sent, ExportTraceServiceRequest()).SerializeToString()


def assert_is_handled(read, body):
    reader, rejected = SpanReader(), Counter()
    try:
        spans = [span for sent in read(body, rejected) if (span := reader.read(sent))]
    except BadRequestError as error:
        spans, rejected = [], [str(error)]
    assert all(reason.encode() for reason in rejected)
    for stored in (*spans, *(traced.run for traced in runs_in(TRACE.id, spans, has_ended=True))):
        assert r"\u0000" not in stored.model_dump_json().replace("\\\\", "")


@given(damaged(sample({})))
def test_any_damage_to_a_request_in_json_is_handled(sent):
    assert_is_handled(spans_in_json, json.dumps(sent).encode())


@given(st.sampled_from(KEYS), st.one_of(*map(damaged, PAYLOADS)))
def test_any_json_inside_an_attribute_is_handled(key, value):
    assert_is_handled(spans_in_json, json.dumps(sample({key: json.dumps(value)})).encode())


@given(st.lists(st.tuples(st.integers(0, len(protobuf_sample()) - 1), st.integers(0, 255)), max_size=4))
def test_any_damage_to_a_request_in_protobuf_is_handled(changes):
    body = bytearray(protobuf_sample())
    for position, byte in changes:
        body[position] = byte

    assert_is_handled(spans_in_protobuf, bytes(body))


def runs_of(sent):
    reader = SpanReader()
    spans = [reader.read(each) for each in spans_in_json(json.dumps(sent).encode(), Counter())]
    return runs_in(TRACE.id, spans, has_ended=True)


def test_a_resource_names_the_user_but_gives_no_text_to_each_of_its_spans():
    [traced] = runs_of(request(TRACE.agent(1), resource={"user.id": "ann", "input.value": "Refund it"}))

    assert (traced.user_id, traced.run.messages) == ("ann", [])


def test_only_twenty_runs_take_a_copy_of_the_text_around_them():
    around = TRACE.span(1, values={"gen_ai.operation.name": "workflow", "input.value": "Refund it"})
    agents = [TRACE.agent(n, 1, f"agent-{n}", {"afterwit.outcome": "success"}) for n in range(2, 24)]

    assert [traced.run.task for traced in runs_of(request(around, *agents))] == ["Refund it"] * 20 + [
        None
    ] * 2
