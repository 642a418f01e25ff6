import asyncio
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from afterwit.runtime.demo import desk
from afterwit.runtime.demo.agent import ScriptedAgent
from afterwit.runtime.demo.spending import Spending, dollars
from tests.scripted_model import API_KEY, ScriptedModel, Status

DEMO = [Path(sys.executable).with_name("afterwit"), "demo"]


@pytest.fixture(scope="module")
def in_own_home():
    with tempfile.TemporaryDirectory(prefix="afterwit-") as home:
        yield {"cwd": home, "env": os.environ | {"AFTERWIT_HOME": home, "COLUMNS": "200", "TERM": "dumb"}}


def run_demo(home, **settings):
    home = home | {"env": home["env"] | settings}
    return subprocess.run(DEMO, stdin=subprocess.DEVNULL, capture_output=True, text=True, **home)


@pytest.fixture(scope="module")
def output(in_own_home):
    ended = run_demo(in_own_home)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_the_agent_fails_unseen_tickets_before_learning_and_passes_them_after(output):
    assert "scripted stand-in" in output
    assert "Before: 0 of 6 replies pass" in output
    assert "After: 6 of 6 replies pass" in output


def test_every_house_rule_is_listed_as_learned_without_a_ticket_number(output):
    learned = output.partition("What it learned")[2].partition("After learning")[0]
    for ticket in desk.UNSEEN:
        assert ticket.check(learned) == []
    assert not re.search(r"41\d\d", learned)


def test_a_correction_changes_the_reply_to_its_own_customer_only(output):
    replies = dict(re.findall(rf"(\w+) +{re.escape(desk.FOLLOW_UP)}\s+agent +(.+)", output))
    assert "Leeds office" in replies[desk.CORRECTED.customer]
    assert "Leeds" not in replies[desk.OTHER_CUSTOMER]


@pytest.mark.full
@pytest.mark.usefixtures("output")
def test_a_second_run_at_a_terminal_starts_from_nothing_and_stays_up_until_ctrl_c(in_own_home):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours) as terminal,
        subprocess.Popen(DEMO, stdin=theirs, stdout=theirs, **in_own_home) as demo,
    ):
        os.close(theirs)
        try:
            shown = ""
            while "afterwit status" not in shown:
                shown += terminal.readline()
            console, docs, workflow = re.findall(r"http://127\S+", shown)
            assert "Success over time" in httpx.get(console, follow_redirects=True).text
            assert httpx.get(docs).is_success
            assert httpx.get(workflow.replace("/namespaces/", "/api/v1/namespaces/")).is_success
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0
    assert "Before: 0 of 6 replies pass" in shown


@pytest.mark.parametrize("ticket", desk.UNSEEN[::2], ids=lambda ticket: ticket.text)
async def test_the_scripted_agent_keeps_only_the_rules_that_it_is_given(ticket):
    given, withheld = ticket.rules
    reply = await ScriptedAgent().reply(given.complaint, ticket.text)
    assert ticket.check(reply) == [f"Ticket {ticket.number}: {withheld.complaint}"]


def obedient_model(request):
    """As the agent, it keeps the rules in its prompt; as the learner, it proposes nothing."""
    if request.schema_title == "SupportReply":
        return {"reply": asyncio.run(ScriptedAgent().reply(request.system, request.user))}
    return {"verdicts": [], "marks": [], "edits": [], "memories": []}


def assert_spending_is_what_the_model_counted(output, model):
    for label, is_agent in ("The agent", True), ("Learning", False):
        calls = [each for each in model.requests if (each.schema_title == "SupportReply") == is_agent]
        counted = len(calls), sum(c.input_tokens for c in calls), sum(c.output_tokens for c in calls)
        assert min(counted) > 0
        assert re.search(rf"{label} +{counted[0]:,} +{counted[1]:,} +{counted[2]:,}\s", output)


@pytest.fixture(scope="module")
def with_claude(in_own_home):
    with ScriptedModel(obedient_model) as model:
        ended = run_demo(in_own_home, ANTHROPIC_API_KEY=API_KEY, AFTERWIT_LLM_BASE_URL=model.url)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout, model


@pytest.mark.full
def test_with_a_key_claude_is_the_agent_and_the_demo_says_what_it_spent(with_claude):
    output, model = with_claude
    assert "The agent is the language model claude-sonnet-5-6" in output
    assert "Before: 0 of 6 replies pass" in output
    assert "After: 6 of 6 replies pass" in output
    assert_spending_is_what_the_model_counted(output, model)
    assert "About $0.0" in output


@pytest.mark.full
@pytest.mark.usefixtures("with_claude")
def test_a_later_run_counts_only_its_own_tokens_and_gives_no_price_for_a_local_model(in_own_home):
    with ScriptedModel(obedient_model) as model:
        ended = run_demo(
            in_own_home,
            AFTERWIT_LLM_PROVIDER="openai_compatible",
            AFTERWIT_LLM_MODEL="local",
            AFTERWIT_LLM_BASE_URL=model.url,
        )
    assert "The agent is the language model local" in ended.stdout
    assert_spending_is_what_the_model_counted(ended.stdout, model)
    assert "$" not in ended.stdout


@pytest.mark.parametrize("failing", ["SupportReply", pytest.param("Reflection", marks=pytest.mark.full)])
def test_a_model_that_fails_as_agent_or_as_learner_ends_the_demo_with_one_line(in_own_home, failing):
    def respond(request):
        return Status(402) if request.schema_title in (failing, None) else obedient_model(request)

    with ScriptedModel(respond) as model:
        ended = run_demo(in_own_home, ANTHROPIC_API_KEY=API_KEY, AFTERWIT_LLM_BASE_URL=model.url)
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert line.startswith("afterwit: The language model failed: the account has reached its spend limit")


def test_input_and_output_tokens_are_priced_apart():
    assert dollars("claude-sonnet-5-6", Spending(1, 500_000, 0), Spending(1, 0, 200_000)) == 3
