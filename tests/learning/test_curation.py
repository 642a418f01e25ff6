from datetime import UTC, datetime, timedelta

import pytest

from afterwit.learning.curation import duplicate_key, status_by_use


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Check the order before refunding.", "Always check an order before refunding"),
        ("Check the order before refunding.", "Before refunding, check the order."),
        ("Run `make lint`!", "Please run make lint."),
    ],
)
def test_the_same_words_are_a_duplicate(first, second):
    assert duplicate_key(first) == duplicate_key(second)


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
    assert duplicate_key(first) != duplicate_key(second)


@pytest.mark.parametrize(("days", "status"), [(13, "active"), (14, "stale"), (29, "stale"), (30, "archived")])
def test_a_skill_ages_by_the_days_worked_since_its_last_use(days, status):
    used = datetime(2020, 1, 1, tzinfo=UTC)
    assert status_by_use(used, [used + timedelta(weeks=n + 1) for n in range(days)]) == status
