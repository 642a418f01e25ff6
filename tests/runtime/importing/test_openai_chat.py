import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit import Message, ToolCall
from afterwit.runtime.importing.entries import LineError
from afterwit.runtime.importing.openai_chat import read_chat


def asks(*calls):
    requests = [{"id": id_, "function": {"name": name, "arguments": "{}"}} for id_, name in calls]
    return {"role": "assistant", "content": None, "tool_calls": requests}


def answers(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def results(*chat):
    return [(call.name, call.result) for call in read_chat(list(chat), "messages")[1]]


def test_what_was_said_is_kept_apart_from_what_tools_returned():
    parts = [{"type": "text", "text": "Refund this"}, {"type": "image_url", "image_url": {"url": "data:"}}]
    messages, calls = read_chat(
        [
            {"role": "developer", "content": "Be brief."},
            {"role": "User", "content": parts},
            asks(("a", "refund")),
            answers("a", [{"type": "text", "text": "Error: too late"}]),
            {"role": "assistant", "content": None, "refusal": "I cannot."},
        ],
        "messages",
    )
    assert messages == [
        Message(role="system", content="Be brief."),
        Message(role="user", content="Refund this\n[image_url]"),
        Message(role="assistant", content="I cannot."),
    ]
    assert calls == [ToolCall(name="refund", arguments={}, result="Error: too late")]


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", None]), min_size=1, max_size=4), max_size=5), st.booleans()
)
def test_each_result_reaches_its_own_call_however_ids_repeat(rounds, by_id):
    chat, expected = [], []
    for number, ids in enumerate(rounds):
        calls = [(id_, f"tool-{number}-{place}") for place, id_ in enumerate(ids)]
        in_reply_order = sorted(calls, key=lambda call: str(call[0])) if by_id else calls
        chat += [asks(*calls), *(answers(id_, f"from {name}") for id_, name in in_reply_order)]
        expected += [(name, f"from {name}") for _, name in calls]
    assert results(*chat) == expected


def test_a_call_that_got_no_result_does_not_take_a_later_one():
    chat = asks(("a", "first")), asks(("a", "second")), answers("a", "ok")
    assert results(*chat) == [("first", None), ("second", "ok")]


def test_a_result_whose_call_is_missing_is_kept():
    assert results(answers("a", "Error: no seats") | {"name": "book"}) == [("book", "Error: no seats")]


def test_the_older_function_call_form_is_paired_too():
    call = {"role": "assistant", "function_call": {"name": "book", "arguments": "{}"}}
    assert results(call, {"role": "function", "name": "book", "content": "ok"}) == [("book", "ok")]


@pytest.mark.parametrize("value", [{"seats": 2}, [{"type": "economy"}], ["JFK", "SEA"], [], 4.5, False])
def test_a_result_logged_as_a_value_is_kept_as_json(value):
    [(_, result)] = results(asks(("a", "search")), answers("a", value))
    assert json.loads(result) == value


@pytest.mark.parametrize(
    ("logged", "kept"),
    [
        ('{"a": 1}', {"a": 1}),
        ({"a": 1}, {"a": 1}),
        ('{"a": ',) * 2,
        ("[1]",) * 2,
        ('{"a": NaN}',) * 2,
        (None,) * 2,
    ],
)
def test_arguments_are_an_object_where_they_can_be_and_text_otherwise(logged, kept):
    message = {"role": "assistant", "tool_calls": [{"function": {"name": "book", "arguments": logged}}]}
    assert read_chat([message], "messages")[1][0].arguments == kept


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"role": "assistant", "content": [{"toolUse": {"name": "book"}}]}, "in neither"),
        ({"role": "user", "parts": [{"text": "Hello"}]}, "traj.0: has no `content`"),
        ({"content": "Hello"}, "traj.0.role: Field required"),
    ],
)
def test_another_vendors_format_is_refused_rather_than_half_read(message, reason):
    with pytest.raises(LineError, match=reason):
        read_chat([message], "traj")
