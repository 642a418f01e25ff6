from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.curation import has_news, status_by_use, valid_scores, winner, wording


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Check the order before refunding.", "Always check an order before refunding"),
        ("Check the order before refunding.", "Before refunding, check the order."),
        ("Run `make lint`!", "Please run make lint."),
    ],
)
def test_the_same_words_are_a_duplicate(first, second):
    assert wording(first) == wording(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Refund up to 1.5 times the fee", "Refund up to 1,5 times the fee"),
        ("Refund up to 50 euros", "Refund up to 500 euros"),
        ("Ask Robert", "Ask Roberts"),
        ("Use plan A first", "Use plan first"),
        ("Refund gift cards", "Never refund gift cards"),
        ("Do not always retry", "Do not retry"),
        ("Copy to staging", "Copy from staging"),
        ("Escalate if total > 5", "Escalate if total < 5"),
        ("Charge before shipping", "Before charge, shipping"),
        ("Prefer tea to coffee", "Prefer coffee to tea"),
        ("Set retries to 3, timeout to 5", "Set retries to 5, timeout to 3"),
        ("Retry, never escalate", "Escalate, retry never"),
        ("Never retry, escalate", "Escalate never, retry"),
    ],
)
def test_rules_that_may_mean_something_else_are_not(first, second):
    assert wording(first) != wording(second)


@pytest.mark.parametrize(("days", "status"), [(13, "active"), (14, "stale"), (29, "stale"), (30, "archived")])
def test_a_skill_ages_by_the_days_worked_since_its_last_use(days, status):
    used = datetime(2020, 1, 1, tzinfo=UTC)
    assert status_by_use(used, [used + timedelta(weeks=n + 1) for n in range(days)]) == status


@given(st.lists(st.integers(0, 9)))
def test_a_skill_is_nominated_once_for_ten_runs_however_they_are_spread(new):
    assert sum(has_news(sum(new[: at + 1]), each) for at, each in enumerate(new)) == sum(new) // 10


@given(st.dictionaries(st.integers(-1, 5), st.floats() | st.floats(0, 1)))
def test_a_winner_beats_a_baseline_that_was_really_scored(scores):
    if (best := winner(valid_scores(list(scores.items()), 4))) is not None:
        assert best in (1, 2, 3)
        assert 0 <= scores[0] < scores[best] <= 1
