import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.statement import OwnData, read, spell
from afterwit.models import ToolCall
from tests.learning.test_lessons import called, corrected, failed, taught

ROUTES = pytest.mark.parametrize("route", [failed, corrected])


@ROUTES
@pytest.mark.parametrize(
    "name",
    [
        "maria gonzalez",
        "john smith",
        "ines valadares",
        "mark brown",
        "priya",
        "josé da silva",
        "anne-marie okafor",
    ],
)
@pytest.mark.parametrize(
    "task", ["refund {}'s order", "please email {} about the delay", "my name is {}. where is it?"]
)
@pytest.mark.parametrize("text", ["{} was not told about the fee", "the reply must address {} by name"])
def test_a_name_in_lower_case_is_masked(route, name, task, text):
    assert taught(route(task.format(name), text.format(name))) == [(None, text.format("<name>"))]


@ROUTES
@pytest.mark.parametrize("in_task", [str.lower, str.title, str.upper])
@pytest.mark.parametrize("in_text", [str.lower, str.title, str.upper, str.capitalize])
def test_a_name_is_masked_whichever_case_each_side_uses(route, in_task, in_text):
    run = route(
        f"Refund {in_task('maria gonzalez')} today", f"The note must mention {in_text('maria gonzalez')}"
    )
    assert taught(run) == [(None, "The note must mention <name>")]


@ROUTES
@pytest.mark.parametrize(
    ("task", "text", "lesson"),
    [
        ("refund maria gonzalez's order", "the note must mention gonzalez", "the note must mention <name>"),
        ("refund maria gonzalez's order", "check maria's address first", "check <name>'s address first"),
        ("refund maria gonzalez's order", 'never open with "yo maria"', "never open with <text>"),
        ("refund maria gonzalez's order", "never attach gonzalez.pdf", "never attach <id>"),
        ("where is the parcel?\nthanks,\nyusuf", "the reply must name yusuf", "the reply must name <name>"),
        ("where is the parcel? - yusuf", "replies must open with yusuf", "replies must open with <name>"),
        ("my name is hope", "replies must open with hope", "replies must open with <name>"),
        ("refund priya baker's order", "the note must name priya baker", "the note must name <name>"),
        ("Refund it to Priya Price", "the note must name priya price", "the note must name <name>"),
        (
            "chloe martin is asking where it is",
            "the note must name chloe martin",
            "the note must name <name>",
        ),
        ("book a table for priya", "priya wants a window seat", "<name> wants a window seat"),
        ("refund mark brown", "always mark the order for mark brown", "always mark the order for <name>"),
        (
            "refund omar's order",
            "refunds for omar need approval from priya",
            "refunds for <name> need approval from priya",
        ),
    ],
)
def test_only_the_runs_own_name_is_masked(route, task, text, lesson):
    assert taught(route(task, text)) == [(None, lesson)]


@ROUTES
@pytest.mark.parametrize(
    "call",
    [
        ToolCall(name="find", arguments={"customer": "tariq aziz"}, result="ok"),
        ToolCall(name="find", arguments={}, result='{"first_name": "tariq", "last_name": "aziz"}'),
    ],
)
def test_a_name_that_only_a_tool_call_holds_is_masked(route, call):
    run, feedback, user = route("refund the last order", "the note must mention tariq aziz")
    run.tool_calls = [call]
    assert taught((run, feedback, user)) == [(None, "the note must mention <name>")]


@pytest.mark.parametrize(
    ("details", "lesson"),
    [
        ("chloe martin was not told the date", "<name> was not told the date"),
        ("the form for mrs lindqvist has no date", "the form for mrs <name> has no date"),
        ("refunds need approval from sarah okafor", "refunds need approval from sarah okafor"),
    ],
)
def test_a_person_whom_only_the_checker_names_is_masked_unless_the_rule_demands_them(details, lesson):
    assert taught(failed("send the form", details)) == [(None, lesson)]


def test_a_name_in_a_recurring_tool_error_is_masked():
    run = called(
        ("pay", {"to": "maria gonzalez"}, "Error: no account for maria gonzalez"),
        ("pay", {"to": "acct_17"}, "paid"),
    )
    assert taught(run, run) == [
        (None, '`pay` can fail with "no account for <name>". What worked: changing `to`.')
    ]


@ROUTES
@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("export the report to json", "output must be json"),
        ("export the report to csv", "csv files need a header row"),
        ("update the nginx config", "nginx config changes need a review"),
        ("export customer data", "customer data must be encrypted"),
        ("fix the cron job", "cron job failures must page someone"),
        ("migrate to postgres", "always use postgres for staging"),
        ("check the customer's bill", "the bill must show the price"),
        ("summarise today's meeting", "today's date must be in the title"),
        ("translate it to portuguese", "always answer in portuguese"),
        ("reembolsar o pedido atrasado do cliente", "sempre confirmar o pedido atrasado do cliente"),
    ],
)
def test_words_that_name_nobody_are_kept(route, task, text):
    assert taught(route(task, text)) == [(None, text)]


def test_a_user_keeps_the_name_in_their_own_correction():
    text = "maria gonzalez gets store credit"
    assert taught(corrected("refund maria gonzalez", text, "ines")) == [("ines", text)]


@given(
    st.lists(
        st.sampled_from(
            ["maria", "Gonzalez", "İnes", "mr", "for", "'s", " ", " ", "\n", "-", '"', "7", "a" * 29]
        )
    )
)
def test_finding_names_loses_nothing_but_spacing(pieces):
    text = "".join(pieces)
    assert "".join(spell(read(text, OwnData([text]))).split()) == "".join(text.split())
