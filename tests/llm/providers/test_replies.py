import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from afterwit.llm.providers import BadReplyError, TooLongError
from afterwit.llm.providers.replies import parse_reply
from tests.fuzzing import damaged, texts_of


class Note(BaseModel):
    """Each of its parts is a valid reply too, so a fragment would pass validation."""

    text: str
    parts: list["Note"] = []


texts = st.text() | st.text('{}[]"\\`\n a') | st.just('{"text": "inner"}')
notes = st.recursive(
    st.builds(Note, text=texts, parts=st.just([])),
    lambda inner: st.builds(Note, text=texts, parts=st.lists(inner, max_size=3)),
    max_leaves=5,
)
wrappings = st.sampled_from(
    [
        ("", ""),
        ("```json\n", "\n```"),
        ("Here is the memory:\n```\n", "\n```\nAnything else?"),
        ('See [1], the 5" disk and {name}: ', " That is all :]"),
        ('<think>Perhaps {"text": "draft"} or {</think>\n', ""),
    ]
)


@given(notes, wrappings, st.sampled_from([None, 2]))
def test_wrapped_json_is_read_as_if_it_had_come_bare(note, wrapping, indent):
    before, after = wrapping
    assert parse_reply(before + note.model_dump_json(indent=indent) + after, Note) == note


@given(notes, wrappings)
def test_json_cut_off_anywhere_is_never_a_reply(note, wrapping):
    whole = note.model_dump_json()
    for length in range(1, len(whole)):
        with pytest.raises(TooLongError):
            parse_reply(wrapping[0] + whole[:length], Note)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ('<think>Perhaps {"text": "draft"}', "empty"),
        ("null", "not valid JSON"),
        ('{text: "a", parts: [{"text": "b"}]}', "not valid JSON"),
        ('{"text": "\\ud800"}', "not valid JSON"),
        ("[1]", "wrong shape"),
        ("{}", "wrong shape"),
        ('[{"text": "a"}]', "wrong shape"),
        ('{"reply": {"text": "a"}}', "wrong shape"),
        ('{"text": "a"} or {"text": "b"}', "differ"),
        ('Like {"text": "example"}: {"text": "re', "cut off"),
        pytest.param("[" * 50_000 + "]" * 50_000, "not valid JSON", id="deep nesting"),
    ],
)
def test_anything_but_one_whole_answer_is_refused(text, cause):
    with pytest.raises(BadReplyError, match=cause):
        parse_reply(text, Note)


def test_an_answer_given_twice_counts_once():
    assert parse_reply(json.dumps({"text": "a"}) * 2, Note) == Note(text="a")


@given(
    texts_of('{"text": "a"}', '{"text": "', '"parts": [', "<think>", "</think>", "```json", ",", "[" * 300)
    | damaged({"text": "a", "parts": [{"text": "b"}]}).map(json.dumps)
)
def test_any_text_gives_a_reply_or_an_error_of_our_own(text):
    with suppress(BadReplyError, TooLongError):
        assert isinstance(parse_reply(text, Note), Note)
