from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.trials import MAX_AGE, MAX_UNITS, Comparison, Sample, draw, success_intervals, verdict
from benchmarks.canaries import simulate_canaries

SAMPLES = st.builds(lambda units, mean: Sample(units, units * mean), st.integers(0, 10**6), st.floats(0, 1))


@pytest.mark.parametrize(
    "rate", [0.7, *(pytest.param(rate, marks=pytest.mark.full) for rate in (0.1, 0.3, 0.5, 0.9))]
)
def test_equal_arms_looked_at_after_every_run_are_seldom_promoted(rate):
    assert simulate_canaries(rate, rate).promoted <= 0.05


@pytest.mark.parametrize(("incumbent", "candidate"), [(0.4, 0.6), (0.7, 0.9)])
def test_a_gain_of_twenty_points_is_usually_promoted(incumbent, candidate):
    assert simulate_canaries(incumbent, candidate).promoted >= 0.8


@given(SAMPLES, SAMPLES)
def test_swapping_the_arms_mirrors_an_interval_that_holds_the_difference(one, other):
    forward, backward = Comparison(one, other), Comparison(other, one)

    assert forward.sign == -backward.sign
    if forward.interval:
        assert -1 <= forward.interval.low <= forward.difference <= forward.interval.high <= 1
        assert forward.interval.low == pytest.approx(-backward.interval.high)


def test_a_handful_of_units_decide_nothing():
    assert verdict(Comparison(Sample(19, 0), Sample(500, 500)), timedelta()) is None


def test_at_either_limit_the_incumbent_stays():
    level = Sample(MAX_UNITS, MAX_UNITS / 2)

    assert verdict(Comparison(level, level), timedelta()).status == "expired"
    assert verdict(Comparison(), MAX_AGE).status == "expired"


def test_draws_are_even_and_independent_between_tenants_trials_and_agents():
    def lower_half(*key):
        return {unit for unit in range(4000) if draw(*key, str(unit)) < 0.5}

    first = lower_half("t", "trial", "a")

    assert len(first) == pytest.approx(2000, abs=100)
    for other in (("u", "trial", "a"), ("t", "next", "a"), ("t", "trial", "b")):
        assert len(first & lower_half(*other)) == pytest.approx(1000, abs=100)


def test_a_skills_interval_is_the_middle_of_its_posterior():
    assert success_intervals([Sample(), Sample(1, 1)]) == [(0.05, 0.95), (0.2236, 0.9747)]
    assert success_intervals([]) == []
