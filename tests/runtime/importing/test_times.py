from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.runtime.importing.entries import LineError
from afterwit.runtime.importing.times import ANY_ORDER, AmbiguousTimeError, read_time


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-25T09:30:00Z", "2024-03-25 09:30", "2024-03-25 11:30:00+02", "2024/3/25 9:30"),
        *("25.03.2024 09:30", "3/25/24 9:30 AM", "25 March 2024 09:30 UTC", "1711359000", "1711359000000"),
        "Mon Mar 25 2024 11:30:00 GMT+0200 (Eastern European Standard Time)",
    ],
)
def test_every_spelling_gives_the_same_time(text):
    assert read_time(text, ANY_ORDER) == datetime(2024, 3, 25, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["March 2024", "4 March", "09:30", "45355", "soon", "2024-03-04 10:00 CST"])
def test_what_is_not_a_whole_date_is_not_filled_in(text):
    with pytest.raises(LineError, match="is not a date"):
        read_time(text, ANY_ORDER)


@given(
    st.dates(date(2000, 1, 1), date(2049, 12, 31)),
    st.sampled_from([("dmy", "%d/%m/%Y"), ("mdy", "%m/%d/%y"), ("ymd", "%y-%m-%d"), ("dmy", "%d-%m-%y")]),
)
def test_a_date_is_read_rightly_or_called_ambiguous_and_its_order_settles_it(day, spelling):
    order, text = spelling[0], day.strftime(spelling[1])
    assert read_time(text, ANY_ORDER & {order}).date() == day
    try:
        assert read_time(text, ANY_ORDER).date() == day
    except AmbiguousTimeError:
        assert len(text) == 8 or day.day <= 12
