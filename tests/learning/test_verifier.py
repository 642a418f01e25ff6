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


@given(st.text())
def test_a_rule_is_one_line_of_the_details(details):
    assert all(rule in details and len(rule.splitlines()) == 1 for rule in stated_rules(details))
