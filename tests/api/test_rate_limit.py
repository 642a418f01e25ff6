from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from afterwit.api.rate_limit import RateLimit

SECOND = 10**9


def limited(per_minute, **options):
    clock = SimpleNamespace(now=0)
    return RateLimit(per_minute, clock=lambda: clock.now, **options), clock


def allowed(limit, client, attempts):
    return sum(limit.allows(client) for _ in range(attempts))


def test_a_minutes_requests_may_come_at_once_and_are_earned_back_evenly():
    limit, clock = limited(120)

    assert (allowed(limit, "ann", 500), allowed(limit, "bob", 1)) == (120, 1)
    clock.now += SECOND
    assert allowed(limit, "ann", 500) == 2
    clock.now += 3600 * SECOND
    assert allowed(limit, "ann", 500) == 120


def test_zero_is_no_limit():
    assert allowed(RateLimit(0), "ann", 1000) == 1000


def test_only_so_many_clients_are_remembered():
    limit, _ = limited(1, max_clients=2)

    assert [limit.allows(client) for client in "abcbca"] == [True, True, True, False, False, True]


@given(st.integers(1, 20), st.lists(st.integers(0, 10 * SECOND)))
def test_no_pattern_of_requests_gets_past_the_rate_and_a_minutes_wait_always_helps(per_minute, pauses):
    limit, clock = limited(per_minute)
    served = 0
    for pause in pauses:
        clock.now += pause
        served += allowed(limit, "ann", 5)

    assert served <= per_minute + clock.now // (60 * SECOND // per_minute)
    clock.now += 60 * SECOND
    assert allowed(limit, "ann", per_minute) == per_minute
