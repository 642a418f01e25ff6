import traceback
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from afterwit.learning.findings import Sighting, findings_in
from afterwit.learning.lessons import lessons_from
from afterwit.learning.patterns import same_pattern
from afterwit.learning.run import Run
from afterwit.learning.statement import OwnData, read, spell
from afterwit.models import Feedback, ToolCall, Verification

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def failed(task, details, user=None):
    return Run(task=task, verification=Verification(passed=False, details=details)), None, user


def corrected(task, correction, user=None):
    return Run(task=task), Feedback(score=0, comment=None, correction=correction, source="user"), user


def called(*calls, user=None):
    tool_calls = [
        ToolCall(name=name, arguments=arguments, result=result) for name, arguments, result in calls
    ]
    return Run(task=str(calls), tool_calls=tool_calls), None, user


def taught(*runs):
    """What the runs teach, as (who may be told, text)."""
    patterns = []
    for number, (run, feedback, user) in enumerate(runs):
        for finding in findings_in(run, feedback, user):
            sighting = Sighting(finding, f"ep_{number}", user, run.task, NOW + timedelta(seconds=number))
            if like := next((p for p in patterns if same_pattern(p[0].finding, finding)), None):
                like.append(sighting)
            else:
                patterns.append([sighting])
    return [(lesson.user_id, lesson.text) for pattern in patterns for lesson in lessons_from(pattern)]


@pytest.mark.parametrize(
    ("task", "details", "lesson"),
    [
        (
            "Refund 260 EUR on order A-4411 to Ines Valadares",
            "Order A-4411: refunds over 200 EUR need approval from Priya (got 260)",
            "refunds over 200 EUR need approval from Priya",
        ),
        (
            "Write to Ines Valadares about invoice 88213",
            "Ines Valadares was not told that invoice 88213 is due within 30 days",
            "<name> was not told that invoice <id> is due within 30 days",
        ),
        ("Pay the supplier", "Chloe Martin was not sent bill 3957", "<name> was not sent bill <number>"),
        ("Refund 100 EUR", "Refunds over 100 EUR need approval", "Refunds over 100 EUR need approval"),
        (
            "Deploy the shop",
            'Deploys must use eu-west-1 and say "dry run"',
            'Deploys must use eu-west-1 and say "dry run"',
        ),
    ],
)
def test_one_run_teaches_the_rule_without_its_own_data(task, details, lesson):
    assert taught(failed(task, details)) == [(None, lesson)]


def test_what_differs_between_runs_is_masked_and_the_limit_is_kept():
    assert taught(
        failed("Summarise the outage", "The summary must have at most 50 words, but it has 73"),
        failed("Summarise the launch", "The summary must have at most 50 words, but it has 112"),
    ) == [(None, "The summary must have at most 50 words, but it has <number>")]


def test_a_word_from_each_runs_task_may_differ():
    assert taught(
        failed("Refund the blender", "The blender refund must quote the policy", "ines"),
        failed("Refund the kettle", "The kettle refund must quote the policy", "omar"),
    ) == [(None, "The <text> refund must quote the policy")]


@pytest.mark.parametrize(
    "rules",
    [
        ["Reports must cc Priya", "Reports must cc Marco"],
        ["Field 'amount' is required", "Field 'currency' is required"],
        ["The summary must mention the deadline", "The summary must mention the budget"],
        ["Titles must have at most 50 characters", "Titles must have at least 50 characters"],
        ["Refunds must be approved", "Refunds must not be approved"],
    ],
)
def test_rules_that_look_alike_stay_apart(rules):
    runs = [failed("Report on the deadline and the budget", rule) for rule in rules]
    assert taught(*runs) == [(None, rule) for rule in rules]


def test_a_demanded_value_that_is_new_in_every_run_is_masked():
    runs = [failed(f"Invoice {n}", f"The invoice total must be {300 + n}") for n in range(6)]
    assert taught(*runs) == [(None, "The invoice total must be <number>")]


def test_a_lesson_stays_with_its_user_until_another_user_meets_it():
    ines = failed("Refund order 5512", "Refund 5512 must quote the policy", "ines")
    omar = failed("Refund order 7001", "Refund 7001 must quote the policy", "omar")
    assert taught(ines, ines) == [("ines", "Refund <number> must quote the policy")]
    assert taught(ines, omar) == [(None, "Refund <number> must quote the policy")]


def test_a_name_in_two_users_tasks_is_common_to_them():
    rule = "Payments through Stripe must carry a reference"
    assert taught(failed("Pay with Stripe", rule, "ines"), failed("Send it by Stripe", rule, "omar")) == [
        (None, rule)
    ]


def test_one_customers_name_is_not_shared_however_often_it_recurs():
    runs = [failed(f"Task {n} for Ivan Smith", "Ivan Smith has no passport on file") for n in range(5)]
    assert taught(*runs) == [(None, "<name> has no passport on file")]


def test_users_keep_their_own_words_when_only_part_is_shared():
    assert taught(
        corrected("Ship to Ines", "Orders for Ines ship from depot B", "ines"),
        corrected("Ship to Omar", "Orders for Omar ship from depot C", "omar"),
    ) == [("ines", "Orders for Ines ship from depot B"), ("omar", "Orders for Omar ship from depot C")]


@pytest.mark.parametrize("users", [[None], ["ines", "omar"], [None, "ines"]])
@pytest.mark.parametrize(
    "text", ["My daughter Mia is allergic to peanuts", "i want an aisle seat, not a window"]
)
def test_a_correction_about_its_speaker_is_never_shared(text, users):
    runs = [corrected("Book a trip", text, user) for user in users]
    assert taught(*runs) == [(user, text) for user in users if user]


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("Deploy billing to eu-west-1", "Never deploy to eu-west-1 on Fridays"),
        ("Serve it on port 8443", "Port must be 8443"),
        ("Upgrade from Python 3.9", "Code must run on Python 3.9"),
    ],
)
@pytest.mark.parametrize("route", [failed, corrected])
def test_a_setting_is_kept_though_the_task_names_it(route, task, text):
    assert taught(route(task, text)) == [(None, text)]


@pytest.mark.parametrize(
    "text",
    [
        "Exports for Salesforce use semicolons",
        "Summaries go to Priya Nair in Finance",
        "We always deploy to staging first",
    ],
)
def test_a_correction_is_shared_as_it_was_said(text):
    assert taught(corrected("Summarise this for Salesforce and Finance", text)) == [(None, text)]


@pytest.mark.parametrize(
    "value", ["4411", "A-7731", "QWERTZ", "Ines Valadares", "Ines", "45", "260", "'A-7731'"]
)
@pytest.mark.parametrize("route", [failed, corrected])
def test_a_runs_own_id_name_or_amount_is_masked_even_where_it_is_demanded(route, value):
    task = "Return $45 of 260 EUR on order 4411 (A-7731, booking QWERTZ) to Ines Valadares"
    ((_, lesson),) = taught(route(task, f"The note must use {value}"))
    assert lesson.startswith("The note must use <")


def test_settings_that_follow_each_task_are_masked():
    runs = [failed(f"Serve it on port {port}", f"Port must be {port}") for port in (8443, 9000)]
    assert taught(*runs) == [(None, "Port must be <number>")]


def test_rival_corrections_keep_their_values_and_say_which_is_newest():
    runs = [corrected("Quote a price", f"The discount is {rate}%") for rate in (10, 15, 10)]
    assert [text for _, text in taught(*runs)] == [
        "The discount is 10% (the newest correction: it holds where they disagree)",
        "The discount is 15% (an older correction)",
    ]


def test_corrections_that_differ_in_any_value_do_not_corroborate_each_other():
    said = {"ines": "Order 4411 ships from depot B", "omar": "Order 5512 ships from depot B"}
    assert taught(*(corrected(text, text, user) for user, text in said.items())) == list(said.items())


def test_long_findings_match_only_if_their_words_are_the_same():
    def rows(count, separator=", "):
        text = "Wrong totals in rows " + separator.join(map(str, range(count)))
        return findings_in(*corrected("Import the sheet", text))[0]

    assert same_pattern(rows(20), rows(21))
    assert same_pattern(rows(200), rows(200, "; "))
    assert not same_pattern(rows(200), rows(201))


@pytest.mark.parametrize("report", [str, lambda error: "".join(traceback.format_exception(error))])
def test_a_validation_error_teaches_what_was_wrong_with_each_field(report):
    class Booking(BaseModel):
        start_date: date
        guests: int

    def booked(start):
        with pytest.raises(ValidationError) as raised:
            Booking(start_date=start)
        calls = [
            ToolCall(name="book", arguments={"start_date": start}, error=report(raised.value)),
            ToolCall(name="book", arguments={"start_date": "2027-05-03", "guests": 2}, result="ok"),
        ]
        return Run(task=f"Book {start}", tool_calls=calls), None, None

    ((_, lesson),) = taught(booked("03/05/2027"), booked("09/06/2027"))
    assert lesson.startswith('`book` can fail with "start_date: Input should be a valid date')
    assert '; guests: Field required".' in lesson


def paid_after_error(card, other):
    return called(
        ("pay", {"card": card}, f"Error: card {card} has expired"),
        ("think", {}, ""),
        ("list_cards", {}, f'["{other}"]'),
        ("pay", {"card": other}, "paid"),
    )


def test_a_tool_error_teaches_its_fix_once_it_has_recurred():
    first, second = paid_after_error("card_111", "card_112"), paid_after_error("card_221", "card_222")
    assert taught(first) == []
    assert taught(first, second) == [
        (
            None,
            '`pay` can fail with "card <id> has expired". What worked: changing `card`, using what `list_cards` returned.',
        )
    ]


def test_a_fix_that_always_sets_one_word_names_it():
    runs = [
        called(
            ("export", {"id": n, "format": "xls"}, '{"error": "unsupported format"}'),
            ("export", {"id": n, "format": "csv"}, "ok"),
        )
        for n in (1, 2)
    ]
    assert taught(*runs) == [
        (None, '`export` can fail with "unsupported format". What worked: setting `format` to `csv`.')
    ]


def test_an_error_that_was_never_fixed_teaches_nothing():
    assert taught(*(called(("search", {"page": n}, "Error: upstream timed out")) for n in range(3))) == []


@given(st.text())
def test_reading_a_message_loses_nothing_but_spacing(text):
    assert "".join(spell(read(text, OwnData([text]))).split()) == "".join(text.split())


@given(
    st.lists(st.from_regex(r"[A-Z]{1,3}-[0-9]{4,8}", fullmatch=True), min_size=1, max_size=6), st.booleans()
)
def test_no_runs_own_id_is_ever_shared_from_one_source(ids, anonymous):
    runs = [
        failed(f"Close ticket {i}", f"You must not close {i} without a note", None if anonymous else i)
        for i in ids
    ]
    assert not any(i in text for user, text in taught(*runs) if user is None for i in ids)
