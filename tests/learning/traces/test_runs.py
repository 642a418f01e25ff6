import json
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from afterwit.api.otlp import spans_in_json
from afterwit.learning.scanner import scan
from afterwit.learning.traces.reading import SpanReader, agent_id_for
from afterwit.learning.traces.runs import runs_in
from afterwit.learning.traces.spans import SentSpan, Span
from afterwit.models.fields import AgentId
from tests.otlp import Trace, attributes, request, said

trace = Trace()
CHAT = {"gen_ai.operation.name": "chat"}
LLM = {"openinference.span.kind": "LLM"}


def kept(*spans, agent=None):
    sent = spans_in_json(json.dumps(request(*spans)).encode(), Counter())
    return list(filter(None, map(SpanReader(agent).read, sent)))


def runs(*spans, has_ended=True, agent=None):
    return runs_in(trace.id, kept(*spans, agent=agent), has_ended=has_ended)


def tools_by_agent(found):
    return {each.agent_id: [call.name for call in each.run.tool_calls] for each in found}


def event(name, **fields):
    return {"name": name, "attributes": attributes(fields)}


PARTS = [
    {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
    {"role": "user", "parts": [{"type": "text", "content": "Weather?"}, {"type": "blob", "content": "AAAA"}]},
    {
        "role": "assistant",
        "parts": [
            {"type": "reasoning", "content": "Hmm."},
            {"type": "tool_call", "id": "c", "name": "forecast", "arguments": {"city": "Oslo"}},
        ],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "rain"}]},
]
OSLO = '{"city": "Oslo"}'
OPENAI_CALLS = [{"id": "c", "type": "function", "function": {"name": "forecast", "arguments": OSLO}}]
ANSWER = [{"role": "assistant", "content": "Wet."}]
ONE_TURN = {
    "structured": {"values": CHAT | {"gen_ai.input.messages": PARTS, "gen_ai.output.messages": ANSWER}},
    "as text": {
        "values": CHAT
        | {"gen_ai.input.messages": json.dumps(PARTS), "gen_ai.output.messages": json.dumps(ANSWER)}
    },
    "events": {
        "events": [
            event("gen_ai.system.message", content="Be brief."),
            event("gen_ai.user.message", content="Weather?"),
            event("gen_ai.assistant.message", tool_calls=json.dumps(OPENAI_CALLS)),
            event("gen_ai.tool.message", id="c", content="rain"),
            event("gen_ai.choice", message=json.dumps({"content": "Wet."})),
        ]
    },
    "openllmetry": {
        "values": {
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": "Weather?",
            "gen_ai.prompt.2.role": "assistant",
            "gen_ai.prompt.2.tool_calls.0.id": "c",
            "gen_ai.prompt.2.tool_calls.0.name": "forecast",
            "gen_ai.prompt.2.tool_calls.0.arguments": OSLO,
            "gen_ai.prompt.10.role": "tool",
            "gen_ai.prompt.10.tool_call_id": "c",
            "gen_ai.prompt.10.content": "rain",
            "gen_ai.completion.0.content": "Wet.",
        }
    },
    "openinference": {
        "values": LLM
        | {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.type": "text",
            "llm.input_messages.0.message.contents.0.message_content.text": "Weather?",
            "llm.input_messages.1.message.role": "assistant",
            "llm.input_messages.1.message.tool_calls.0.tool_call.id": "c",
            "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "forecast",
            "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": OSLO,
            "llm.input_messages.2.message.role": "tool",
            "llm.input_messages.2.message.tool_call_id": "c",
            "llm.input_messages.2.message.content": "rain",
            "output.value": "Wet.",
        }
    },
}


@pytest.mark.parametrize("form", ONE_TURN)
def test_every_convention_gives_the_same_turn(form):
    [found] = runs(trace.span(1, **ONE_TURN[form]))
    assert [(m.role, m.content) for m in found.run.messages] == [("user", "Weather?"), ("assistant", "Wet.")]
    assert [(c.name, c.arguments, c.result) for c in found.run.tool_calls] == [
        ("forecast", {"city": "Oslo"}, "rain")
    ]


def test_the_task_is_the_last_thing_that_the_user_said():
    [found] = runs(trace.chat(1, None, "hello", "hi", "cancel my order", "Done."))
    assert (found.run.task, len(found.run.messages)) == ("cancel my order", 4)


def test_an_objection_is_in_one_run_however_often_the_history_is_repeated():
    chat = ["Refund me.", "Done.", "That's wrong.", "Fixed.", "Book a cab.", "Booked.", "And a room.", "Yes."]
    found = [runs(trace.chat(1, None, *chat[:length]))[0].run for length in (2, 4, 6, 8)]
    assert [scan(run.dialogue).objected for run in found] == [False, True, False, False]
    assert [run.task for run in found] == chat[::2]


def test_a_run_waits_for_a_span_that_may_name_its_agent_or_its_user():
    chat, ann = trace.chat(3, 2, "Refund me.", "Done."), {"user.id": "ann"}
    assert not runs(trace.chat(3, 2, "Refund me.", "Done.", values=ann), has_ended=False)
    assert not runs(chat, trace.agent(2, 1), has_ended=False)
    assert [each.user_id for each in runs(chat, trace.agent(2, 1, values=ann), has_ended=False)] == ["ann"]
    assert [each.agent_id for each in runs(chat)] == ["default"]


def test_spans_without_an_agent_or_a_model_are_no_run():
    assert not kept(trace.span(1, None, {"http.method": "GET"}), trace.span(2, 1, {"db.statement": "SELECT"}))
    assert not runs(trace.span(1, None, {"user.id": "ann"}), trace.tool(2, 1, "search"))


def test_a_call_belongs_to_the_agent_that_made_it():
    spans = [
        trace.agent(1, None, "triage", {"afterwit.recall_id": "rc_1"}),
        trace.tool(2, 1, "transfer"),
        trace.agent(3, 2, "billing", during=(3, 9)),
        trace.tool(5, 4, "refund", during=(5, 6)),  # Its parent, an HTTP span, was not kept.
        trace.tool(10, 1, "close"),
    ]
    found = runs(*spans)
    assert tools_by_agent(found) == {"triage": ["transfer", "close"], "billing": ["refund"]}
    assert [each.recall_id for each in found] == ["rc_1", None]
    assert tools_by_agent(runs(*spans, agent="desk")) == {"desk": ["transfer", "refund", "close"]}


def test_a_graph_whose_tools_run_beside_its_agent_is_one_run():
    node = {"openinference.span.kind": "AGENT"}
    [found] = runs(
        trace.span(1, None, {"openinference.span.kind": "CHAIN", "myelinate.outcome": "success"}),
        trace.span(2, 1, node | {"input.value": '{"messages": [["user", "Find it."]]}'}, during=(2, 3)),
        trace.tool(4, 1, "search", during=(4, 5)),
        trace.span(6, 1, node | {"output.value": "Found."}, during=(6, 7)),
    )
    assert [message.content for message in found.run.messages] == ["Find it.", "Found."]
    assert (found.run.outcome, tools_by_agent([found])) == ("success", {"default": ["search"]})


def test_two_users_in_one_trace_get_a_run_each():
    found = runs(
        *(trace.agent(n, 9, values={"user.id": user}) for n, user in ((1, "ann"), (3, 42))),
        trace.chat(2, 1, "Ann asks.", "Yes."),
        trace.chat(4, 3, "Bob asks.", "No."),
    )
    assert {each.user_id: each.run.task for each in found} == {"ann": "Ann asks.", "42": "Bob asks."}


def test_a_run_never_takes_the_user_or_the_session_of_the_run_beside_it():
    anns = trace.agent(1, 9, values={"user.id": "ann", "session.id": "hers"}, during=(1, 2))
    anns_chat, bobs = trace.chat(2, 1, "Ann asks.", "Yes.", during=(1, 2)), trace.agent(3, 8, during=(3, 5))
    evas = trace.tool(6, 7, "search", {"user.id": "eva"}, during=(1, 2))
    waiting = runs(anns, anns_chat, bobs, trace.tool(4, 3, "search", during=(3, 4)), evas, has_ended=False)
    assert [(each.user_id, each.run.tool_calls) for each in waiting] == [("ann", [])]

    bobs_chat = trace.chat(5, 3, "Bob asks.", "No.", values={"user.id": "bob"}, during=(4, 5))
    assert [
        (each.user_id, each.session_id, each.run.task) for each in runs(anns, anns_chat, bobs, bobs_chat)
    ] == [
        ("ann", "hers", "Ann asks."),
        ("bob", None, "Bob asks."),
    ]


def test_a_conversation_in_one_trace_keeps_every_turn():
    chat = ["Refund me.", "Done.", "That's wrong.", "Fixed.", "Thanks.", "Bye."]
    turns = [{"gen_ai.input.messages": said(*chat[:n]), "output.value": chat[n]} for n in (1, 3, 5)]
    [found] = runs(*(trace.agent(n, 9, values=turn, during=(n, n + 1)) for n, turn in enumerate(turns, 1)))
    assert [message.content for message in found.run.messages] == chat


def test_a_failed_call_does_not_fail_its_run():
    [found] = runs(
        trace.agent(1),
        trace.tool(2, 1, "a", error="", events=[event("exception", **{"exception.message": "No route"})]),
        trace.tool(3, 1, "b", {"error.type": "Timeout"}),
        trace.tool(4, 1, "c", {"process.exit.code": 2}),
        trace.tool(5, 1, "d", {"process.exit.code": 0}),
    )
    assert [call.error for call in found.run.tool_calls] == ["No route", "Timeout", "exit code 2", None]
    assert found.run.outcome == "unknown"


def test_agent_names_become_ids_of_their_own():
    ids = [agent_id_for(name) for name in ("Support Agent", "Support Agent!", "客服", "销售", "*", "a" * 200)]
    assert ids[0] == "support-agent"
    assert len(set(ids) - {"default"}) == 6


@given(st.text().filter(str.strip))
def test_any_name_gives_a_valid_id(name):
    assert TypeAdapter(AgentId).validate_python(agent_id_for(name))


WORDS = st.sampled_from(
    re.split(" ", "role type content parts text message tool_calls id name user tool tool_call 0 1 \0 \ud800")
)
ANYTHING = st.recursive(
    WORDS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
KEYS = (
    *("gen_ai.input.messages", "gen_ai.output.messages", "input.value", "output.value", "user.id"),
    *("gen_ai.prompt.0", "gen_ai.prompt.0.role", "tool.name", "gen_ai.agent.name", "error.type"),
)


@given(
    st.sampled_from(["chat", "tool", "agent"]),
    st.dictionaries(st.sampled_from(KEYS), ANYTHING | ANYTHING.map(json.dumps)),
)
def test_whatever_a_span_holds_it_can_be_stored(operation, values):
    sent = SentSpan("t", "s", None, "", 0, 0, None, values | {"gen_ai.operation.name": operation}, [], {})
    span = SpanReader().read(sent)
    assert Span.model_validate_json(span.model_dump_json()) == span
