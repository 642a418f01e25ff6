import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.words import normalized, terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("zurich", "Lives in Zürich"),
        ("C#", "Writes C# and R"),
        ("lodz", "Łódź"),
        ("C++", "C++17"),
        ("box", "Damaged boxes"),
        ("склады", "на складе"),
        ("盘点", "每周三盘点库存"),
        ("猫", "猫が好きです"),
    ],
)
def test_a_query_shares_its_terms_with_the_text_that_it_should_find(query, text):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_languages_named_with_symbols_stay_apart():
    assert terms("C, C# and C++") == ["c", "c#", "c++"]


@given(st.text())
def test_terms_survive_being_stored_with_spaces_between_them(text):
    assert " ".join(terms(text)).split() == terms(text)


@given(st.lists(st.from_regex(r"[a-zé]+", fullmatch=True)))
def test_case_and_spacing_make_no_new_text(words):
    assert normalized(" ".join(words)) == normalized("\n  ".join(words).upper())
