from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from afterwit.api.nudger import Pace
from afterwit.workflows.progress import Debounce

QUIET, LONGEST = Debounce().quiet.total_seconds(), Debounce().longest.total_seconds()


def nudges_for(writes):
    """The seconds at which the nudger, which looks once a second, nudges for writes at these seconds."""
    pace, sent = Pace(), []
    for now in range(max(writes) + int(LONGEST)):
        if now in writes:
            pace.wanted_at = now
        if pace.is_idle(now):
            pace = Pace()
        if pace.is_due(now):
            pace = pace.after_nudge(now)
            sent.append(now)
    return sent


def test_an_agent_that_is_always_busy_is_nudged_ever_less_often():
    assert nudges_for(range(90)) == [0, 1, 3, 7, 15, 31, 56, 81, 94]


def test_writes_far_apart_are_each_nudged_for_at_once():
    assert nudges_for([0, 2, 4, 60]) == [0, 2, 4, 60]


def test_an_urgent_nudge_neither_waits_for_a_gap_nor_leaves_one():
    pace = Pace(wanted_at=10, is_urgent=True, gap=16, gap_ends_at=20)
    assert pace.is_due(10)
    assert pace.after_nudge(10).is_idle(10)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=80))
def test_every_write_is_followed_by_a_nudge_within_the_longest_debounce(pauses):
    writes = list(accumulate(pauses))
    sent = nudges_for(writes)
    assert all(any(write <= at <= write + LONGEST - QUIET for at in sent) for write in writes)
    assert sent[-1] <= writes[-1] + QUIET
