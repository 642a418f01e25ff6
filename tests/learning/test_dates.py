from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.dates import periods_in

NOW = datetime(2027, 1, 2, tzinfo=UTC)


def covers(query, day):
    return any(
        start <= datetime.fromisoformat(day).replace(tzinfo=UTC) < end
        for start, end in periods_in(query, NOW)
    )


@pytest.mark.parametrize(
    "date",
    ["on 7 May 2023", "on May 7th, 2023", "on 2023-05-07", "for invoice 2024-55 in may 2023", "in May"],
)
def test_a_date_is_read_however_it_is_spelled(date):
    assert covers(f"What did Ines do {date}?", "2023-05-08")
    assert not covers(f"What did Ines do {date}?", "2023-07-08")


def test_a_relative_date_counts_back_from_now():
    assert covers("what did I say yesterday", "2027-01-01")
    assert not covers("what did I say yesterday", "2026-12-20")


@pytest.mark.parametrize("query", ["May I march in?", "order 2023-99-99", "on 31 February 2023"])
def test_what_is_no_date_names_no_period(query):
    assert periods_in(query, NOW) == []


@given(st.text() | st.from_regex(r"(\d{1,4}[- ]){0,2}(may|12)[- ]\d{1,4}", fullmatch=True))
def test_any_query_gives_periods_that_run_forwards(query):
    assert all(start < end for start, end in periods_in(query, NOW))
