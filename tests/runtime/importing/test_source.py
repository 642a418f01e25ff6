import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing import documents
from tests.runtime.importing.support import json_lines, source_of

RECORDS = st.dictionaries(st.sampled_from("abc"), st.text() | st.integers(0, 2**62), min_size=1)
CHATS = st.just([{"role": "user", "content": "Hi"}])


@given(st.lists(RECORDS, min_size=1) | st.lists(CHATS, min_size=1))
def test_lines_an_array_and_indented_values_read_the_same(values):
    indented = "\n".join(json.dumps(value, indent=2) for value in values)
    for text in json_lines(*values), json.dumps(values), json.dumps(values, indent=2), indented:
        assert [item.value for item in source_of(text).values()] == values


@pytest.mark.parametrize("rest", ['{"a": ', '{"a" 2}]'])
def test_an_array_is_read_up_to_its_fault(rest):
    good, bad = source_of(f'[{{"a": 1}}, {rest}').values()
    assert (good.value, bad.line) == ({"a": 1}, 2)
    assert "is not JSON" in bad.reason


def test_an_item_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_LINE_CHARS", 100_000)
    _, bad = source_of(json.dumps([{}, {"a": "x" * 300_000}])).values()
    assert bad.reason == "is longer than 100,000 characters; nothing after it was read"
