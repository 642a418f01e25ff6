import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing import lines
from afterwit.runtime.importing.entries import BadLine
from afterwit.runtime.importing.lines import JsonLine, open_text, read_json_lines


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("lines") / "runs.jsonl"

    def read(content):
        path.write_bytes(content)
        with open_text(path) as file:
            return list(read_json_lines(file))

    return read


@given(
    texts=st.lists(st.text() | st.just("a\u2028b\x85c")),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n \t\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ends_with_line_end=st.booleans(),
)
def test_line_ends_blank_lines_and_a_byte_order_mark_change_nothing(
    read, texts, line_end, encoding, ends_with_line_end
):
    records = [{"text": text} for text in texts]
    content = line_end.join(json.dumps(record, ensure_ascii=False) for record in records)
    content += line_end * ends_with_line_end
    assert [line.value for line in read(content.encode(encoding))] == records


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"a": "cut', "is not JSON"),
        ('{"a": "Köln"}'.encode("cp1252"), "is not UTF-8"),
        (b"[" * 100_000, "is not JSON"),
        (b"9" * 5000, "is not JSON"),
    ],
    ids=["cut short", "another encoding", "nested without end", "a huge number"],
)
def test_a_bad_line_is_numbered_as_in_an_editor_and_costs_no_other(read, line, reason):
    first, bad, last = read(b"{}\n\n" + line + b"\n{}\n")
    assert (first, last) == (JsonLine(1, {}), JsonLine(4, {}))
    assert (bad.line, bad.reason[: len(reason)]) == (3, reason)


def test_a_line_past_the_limit_is_skipped_whole(read, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARS", 10)
    assert read(b'"' + b"x" * 35 + b'"\n{}') == [BadLine(1, "is longer than 10 characters"), JsonLine(2, {})]
