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

DEMO = [Path(sys.executable).with_name("afterwit"), "demo"]


@pytest.fixture(scope="module")
def in_own_home():
    with tempfile.TemporaryDirectory(prefix="afterwit-") as home:
        yield {"cwd": home, "env": os.environ | {"AFTERWIT_HOME": home, "COLUMNS": "200", "TERM": "dumb"}}


@pytest.fixture(scope="module")
def output(in_own_home):
    ended = subprocess.run(DEMO, stdin=subprocess.DEVNULL, capture_output=True, text=True, **in_own_home)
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
            docs, workflow = re.findall(r"http://127\S+", shown)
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
