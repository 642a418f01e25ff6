from random import Random

import pytest

from benchmarks.families import Checker, load_families
from benchmarks.real_agent import help_desk

FAMILIES = [*load_families(), help_desk()]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)


@each_family
def test_a_rule_is_stated_by_its_own_message_whatever_the_details(family):
    assert all(rule.is_in(rule.broken) for kind in family.kinds for rule in kind.rules)


@each_family
def test_no_other_text_gives_a_rule_away(family):
    details = family.draw_details(Random(0))
    rules = [rule for kind in family.kinds for rule in kind.rules]
    for kind in family.kinds:
        for rule in rules:
            report = family.checker.report(kind, [each for each in rules if each != rule], details, Random(0))
            texts = [text.format(**details) for text in (*kind.training, *kind.unseen, kind.reply)]
            assert not rule.is_in("\n".join([report, *texts])), rule.key


@each_family
def test_no_wording_is_used_twice(family):
    wordings = [wording for kind in family.kinds for wording in (*kind.training, *kind.unseen)]
    assert len(set(wordings)) == len(wordings)


@pytest.mark.parametrize(
    ("stops_at_first", "stated"), [(False, [False, True, True]), (True, [False, True, False])]
)
def test_a_report_states_the_broken_rules(stops_at_first, stated):
    family = FAMILIES[0]
    kind = family.kinds[0]
    checker = Checker(stops_at_first=stops_at_first)
    report = checker.report(kind, kind.rules[1:], family.draw_details(Random(0)), Random(0))
    assert [rule.is_in(report) for rule in kind.rules] == stated
