"""Any file gives entries, bad lines, or an error of our own."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing.entries import BadLine, FileError, LineError
from afterwit.runtime.importing.kinds import KINDS, kind_of
from afterwit.runtime.importing.times import ANY_ORDER, read_time
from tests.fuzzing import damaged, texts_of
from tests.otlp import request
from tests.runtime.importing.support import json_lines, source_of

AT = "2024-03-25T09:30:00Z"
USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {"order": 1}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "none"}]}
CHAT = [
    {"role": "user", "content": "Refund it"},
    {"role": "assistant", "content": [USE]},
    {"role": "user", "content": [RESULT]},
    {"role": "assistant", "content": [{"type": "text", "text": "Done"}]},
]
CALL = {"id": "c1", "function": {"name": "find", "arguments": "{}"}}
CLAW = [
    CHAT[0] | {"__openclaw": {"senderId": 7}},
    {"role": "assistant", "content": [{"type": "toolCall", "id": "c1", "name": "find", "arguments": {}}]},
    {"role": "toolResult", "toolCallId": "c1", "content": "none"},
]
SAMPLES = {
    "otlp": [request({"spanId": "01"})],
    "claude-code": [
        {
            "type": said["role"],
            "uuid": "u",
            "parentUuid": None,
            "sessionId": "s",
            "timestamp": AT,
            "message": said,
        }
        for said in CHAT
    ],
    "openclaw": [
        {"type": "session", "id": "s"},
        *(
            {"type": "message", "id": f"m{n}", "timestamp": AT, "message": said}
            for n, said in enumerate(CLAW)
        ),
        {"type": "leaf", "id": "l", "targetId": "m2"},
    ],
    "export": [
        {"episode_id": "e", "reward": 1, "reward_strength": "strong", "created_at": AT}
        | {"user_id": "ann", "task": "Refund it", "feedback": {"score": 1}, "metadata": {}}
    ],
    "runs": [
        {"messages": CHAT, "reward": 1, "user": "ann", "created": AT},
        {
            "task": "Refund it",
            "outcome": "success",
            "messages": [{"role": "assistant", "tool_calls": [CALL]}],
        },
    ],
}
TIMES = texts_of(
    *(
        "2024",
        "-03",
        "-25",
        "25/03/",
        "03.04.05",
        "0001-01-01",
        "9999-12-31",
        "T",
        "09:30",
        "24:00",
        ":60",
        "Z",
    ),
    *("+99:99", "-2359", "GMT+2", "EST", "March", "pm", "1711359000", "1e999", "nan", "inf", "h", "(CET)"),
)
CELLS = texts_of(
    "\n", ",", ";", "ann", "Likes tea", "fact", "25/03/2024", "03/25/2024", "0001-01-01T00:00+14:00"
)


def entries_in(text, kind):
    source = source_of(text, is_shared=True)
    assert kind_of(source) in (None, *KINDS)
    with suppress(FileError):
        return list(KINDS[kind].read(source))
    return []


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_sample_is_a_sound_file_of_its_kind(kind):
    text = json_lines(*SAMPLES[kind])

    assert kind_of(source_of(text)) == kind
    assert {type(entry).__name__ for entry in entries_in(text, kind)} in ({"Run"}, {"Span"})


@pytest.mark.parametrize("kind", SAMPLES)
@given(data=st.data(), as_lines=st.booleans())
def test_any_damage_to_a_file_is_reported_with_a_reason(kind, data, as_lines):
    records = data.draw(damaged(SAMPLES[kind]))
    text = json_lines(*records) if as_lines and isinstance(records, list) else json.dumps(records)

    assert all(entry.reason for entry in entries_in(text, kind) if isinstance(entry, BadLine))


@given(CELLS)
def test_any_table_is_read_or_reported_with_a_reason(rows):
    entries = entries_in(f"content,created,user,kind\n{rows}", "memories")

    assert all(entry.reason for entry in entries if isinstance(entry, BadLine))


@given(TIMES)
def test_any_text_is_a_time_with_a_zone_or_is_refused(text):
    with suppress(LineError):
        assert read_time(text, ANY_ORDER).utcoffset() is not None


def test_an_offset_of_a_day_or_more_is_no_time():
    with pytest.raises(LineError, match="is not a date"):
        read_time("25/03/2024 09:30 +99:99", ANY_ORDER)


def test_a_document_that_is_nested_too_deeply_is_refused():
    [entry] = entries_in("[\n" + "[" * 100_000, "runs")

    assert "nested more than 256 levels" in entry.reason


def test_a_line_costs_only_itself_at_any_depth():
    line = '{"messages": [{"role": "user", "content": "Hi"}], "more": @}\n'
    depths = range(800, 1100)

    entries = entries_in("".join(line.replace("@", "[" * n + "]" * n) for n in depths), "runs")

    assert len(entries) == len(depths)
