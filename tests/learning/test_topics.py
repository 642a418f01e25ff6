import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.topics import Example, fit, gist, keywords, skill_name


def test_a_gist_drops_what_tells_one_task_of_a_kind_from_the_next():
    assert gist("Refund $40 on order A-4411 to Ines Valadares by SEPA") == "Refund on order to by SEPA"


def test_a_skill_is_described_only_by_words_that_users_have_in_common():
    examples = [Example("Refund my dialysis order", "", "ines")] * 2 + [
        Example("Refund the order to Omar", "", "omar")
    ]
    assert keywords(examples, ["Quote the policy"]) == ["refund", "order"]


@pytest.mark.parametrize(
    ("task", "rule", "name"),
    [
        (
            "Refund order 4411 for maria gonzalez, 14 elm street",
            "refund for maria gonzalez at 14 elm street must be approved",
            "refund-order",
        ),
        ("Refund the bike trailer order", "Quote the policy", "refund-order"),
        (
            "Hi, could you draft an invoice for March?",
            "It must be sent in five working days",
            "draft-invoice",
        ),
        ("Email maria about the delay", "Tell maria the reason for the delay", "email-delay"),
        ("tom berg is locked out", "tom berg must get a reset link", "reset-link"),
    ],
)
def test_one_task_names_a_skill_by_what_it_asks_for(task, rule, name):
    assert skill_name(None, keywords([Example(gist(task), "", None)], [rule]), ()) == name


def test_a_name_in_lower_case_never_describes_a_skill_though_it_recurs():
    tasks = ["refund maria gonzalez's order", "refund the order for maria gonzalez"]
    assert keywords([Example(gist(task), "", None) for task in tasks], ["Quote the policy"]) == [
        "refund",
        "order",
    ]


@given(st.none() | st.text(), st.lists(st.text()), st.sets(st.sampled_from(["lessons", "lessons-2"])))
def test_a_learned_skills_name_is_valid_and_free(tool, words, taken):
    name = skill_name(tool, words, taken)
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
    assert 2 <= len(name) <= 64
    assert name not in taken


def test_repeated_lessons_outweigh_wording_and_several_new_ones_count_against_it():
    assert fit(0.3, repeated=3, new=0)
    assert fit(0.5, repeated=0, new=1)
    assert not fit(0.3, repeated=0, new=1)
    assert not fit(0.6, repeated=1, new=3)
