import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.grounding import adds_nothing, loses_nothing, numbers, share_found, was_said

words = st.sampled_from(["invoice", "Ghent", "cats", "Weiß", "живёт", "東京", "plan", "monthly"])
sentences = st.lists(words, min_size=1, max_size=6).map(" ".join)
sources = st.lists(sentences, min_size=1, max_size=3)
amounts = st.integers(0, 10**7)


@given(st.text(), st.lists(st.text(), max_size=3))
def test_a_share_is_between_none_and_all(text, others):
    assert 0 <= share_found(text, others) <= 1


@given(sources)
def test_sources_joined_together_add_and_lose_nothing(texts):
    joined = "; ".join(texts)

    assert adds_nothing(joined, texts)
    assert loses_nothing(joined, texts)
    assert was_said(joined, texts)


@given(sources, amounts)
def test_a_number_can_be_neither_invented_nor_dropped(texts, amount):
    joined = "; ".join(texts)

    assert not adds_nothing(f"{joined} {amount}", texts)
    assert not was_said(f"{joined} {amount}", texts)
    assert not loses_nothing(joined, [f"{joined} {amount}"])


@given(sentences, st.sampled_from(["never", "no", "doesn't want"]))
def test_a_negation_cannot_be_dropped(sentence, negation):
    assert not loses_nothing(sentence, [f"{negation} {sentence}"])


@given(sentences, st.dates())
def test_a_memory_may_resolve_a_date(sentence, day):
    assert was_said(f"{sentence} on {day.isoformat()}", [f"{sentence} yesterday"])


@given(amounts)
def test_a_number_is_the_same_with_its_thousands_marked(amount):
    assert numbers(f"{amount:,} EUR") == numbers(f"{amount} EUR")


@pytest.mark.parametrize(("said", "written"), [("1,5 mg", "15 mg"), ("1.5 mg", "15 mg"), ("9,99 €", "999 €")])
def test_a_decimal_mark_cannot_be_dropped(said, written):
    assert not adds_nothing(f"Takes a daily dose of {written}", [f"Takes a daily dose of {said}"])
