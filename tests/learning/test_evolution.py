from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.evolution import has_news, valid_scores, winner


@given(st.lists(st.integers(0, 9)))
def test_a_skill_is_nominated_once_for_ten_runs_however_they_are_spread(new):
    assert sum(has_news(sum(new[: at + 1]), each) for at, each in enumerate(new)) == sum(new) // 10


@given(st.dictionaries(st.integers(-1, 5), st.floats() | st.floats(0, 1)))
def test_a_winner_beats_a_baseline_that_was_really_scored(scores):
    if (best := winner(valid_scores(list(scores.items()), 4))) is not None:
        assert best in (1, 2, 3)
        assert 0 <= scores[0] < scores[best] <= 1
