import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.verifier import stated_rules

RULES = ["Replies must cite the order number", "The subject exceeds 50 characters"]


@pytest.mark.parametrize(
    "details",
    [
        "{0}\n{1}",
        "{0}\r\n\r\n{1}\r\n",
        "2 checks failed:\n  - {0}\n  - {1}",
        "1. {0}\n2) {1}\n2 of 3 checks failed",
        "FAIL: {0}\nPASS: The greeting is polite\n[FAIL] {1}",
        "✗ {0}\n✓ The greeting is polite\n✗ {1}",
        "{0}; {1}",
        "lint-bot on the shop\nERROR: {0}\nERROR: {1}\nFinished in three seconds",
        "The review did not pass.\n  {0}\n  {1}\nPlease revise and resubmit.",
        '{{"id": "a1", "errors": [{{"detail": "{0}"}}, {{"ok": true, "detail": "Tone is polite"}}, "{1}"]}}',
        "## Review\n| # | Result | Comment |\n|---|---|---|\n| 1 | Not met | {0} |\n| 2 | Met | Tone is polite |\n"
        "| 3 | Not met | {1} |\n**Verdict: revise.**",
        "TAP version 14\nnot ok 1 - {0}\n  ---\n  severity: fail\nok 2 - Tone is polite\nnot ok 3 - {1}\n# time=3ms",
        "Review of DOC-7f3a did not pass.\n1. {0}\n2. {1}\nPlease revise and resubmit.",
        "[ticket T-88] {0}\nOrder 4411: {1}",
        'Traceback (most recent call last):\n  File "check.py", line 3, in f\n    assert cited(reply)\n'
        "AssertionError: {0}\n{1}",
    ],
)
def test_each_failing_line_is_a_rule_however_the_checker_lays_it_out(details):
    assert stated_rules(details.format(*RULES)) == RULES


@pytest.mark.parametrize(
    "details", ["failed", "Wrong answer.", "3 tests failed", "expected 5, got 7", "wrong skill"]
)
def test_a_bare_verdict_states_no_rule(details):
    assert stated_rules(details) == []


def test_a_paragraph_gives_the_sentences_that_find_fault():
    faults = ["Mr. Doyle was not told the fee.", "The title is too long. It should fit on one line."]
    assert stated_rules(f"I read this today. {faults[0]} The tone is kind. {faults[1]}") == faults


@pytest.mark.parametrize(
    "layout",
    ["ERROR: {0}\n{1}\n{2}", "{0}\n  {1}\n{2}", "{2}\n  {0}\n{1}", "- {0}\n{2}\n- {1}", "- {0}\n- {2}\n{1}"],
)
def test_a_line_is_a_rule_unless_it_frames_a_list(layout):
    rules = ["the price is missing", "The blurb does not mention the warranty", "British spelling throughout"]
    assert sorted(stated_rules(layout.format(*rules))) == sorted(rules)


def test_a_paragraph_that_finds_no_plain_fault_is_still_learned():
    terse = "Blurb is 80 words. Limit is 50 words. Prices go in euros."
    assert stated_rules(terse) == ["Limit is 50 words.", "Prices go in euros."]
    plain = "Headings take title case. Dates are numeric. Lists end in a full stop."
    assert stated_rules(plain) == [plain]


def test_a_pytest_failure_gives_only_its_message():
    output = """\
platform linux -- Python 3.12.1, pytest-8.0.0
collected 12 items
    def test_dates():
>       assert parse(text).zone == "UTC", "dates must be timezone-aware"
E       AssertionError: dates must be timezone-aware
E       assert 'local time' == 'UTC'
E        +  where 'local time' = parse(text).zone
FAILED tests/test_parser.py::test_dates - AssertionError: dates must be tim...
"""
    assert stated_rules(output) == ["dates must be timezone-aware"]


@given(st.text())
def test_a_rule_is_one_line_of_the_details(details):
    assert all(rule in details and len(rule.splitlines()) == 1 for rule in stated_rules(details))
