import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.scripted_model import API_KEY, ScriptedModel, Status, Stop
from tests.server import eventually, serving

NOTHING = {"verdicts": [], "marks": [], "edits": [], "memories": []}


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def server(model):
    with (
        tempfile.TemporaryDirectory(prefix="afterwit-") as folder,
        serving(Path(folder, "home"), ANTHROPIC_API_KEY=API_KEY, AFTERWIT_LLM_BASE_URL=model.url) as running,
    ):
        yield running


def test_ask_prints_the_answer_and_its_evidence_and_usage_shows_the_call(cli, tenant, model):
    assert cli.run("usage").stderr == "No language model has been called.\n"
    memory = tenant.remember("Invoices go to Porto", "ines", "bot")
    model.respond = lambda request: {"answer": "To Porto.\x1b[2J", "evidence": [memory]}

    result = cli.run("ask", "Where do invoices go?", "--agent", "bot", "--user", "ines")
    assert (result.stdout, result.stderr) == ("To Porto.\\x1b[2J\n", f"Evidence: {memory}\n")
    call = model.calls[-1]
    row = cli.output("usage").splitlines()[1].split()
    assert row[1:] == ["ask", "1", f"{call.input_tokens:,}", f"{call.output_tokens:,}"]


def test_ask_says_in_one_line_why_the_model_gave_no_answer(cli, tenant, model):
    tenant.remember("Invoices go to Porto")
    model.respond = lambda request: Status(401)
    assert "refused the API key" in cli.failure("ask", "Where do invoices go?")


def test_an_import_says_what_it_waits_for_and_ends_once_the_model_is_back(cli, model, tmp_path):
    model.respond = lambda request: Status(402)
    file, log = tmp_path / "runs.jsonl", tmp_path / "log"
    file.write_text(json.dumps({"task": "Refund order 4411", "outcome": "failure", "error": "No such order"}))
    command = [sys.executable, "-P", "-m", "afterwit.runtime", "import", file, "--agent", "bot", "--wait"]
    reason = "for the language model: the account has reached its spend limit"
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, env=os.environ | cli.environment, stderr=stderr) as importing,
    ):
        try:
            eventually(lambda: f"1 run to go; waiting {reason}" in log.read_text())
            assert f"bot waits {reason}" in cli.output("status")
            assert reason in cli.output("status", "--agent", "bot")
            model.respond = lambda request: NOTHING
            assert importing.wait(60) == 0
        finally:
            importing.kill()
    assert "language model" not in cli.output("status", "--agent", "bot")


def test_status_counts_the_memories_that_wait_for_the_model(cli, tenant, model):
    model.respond = lambda request: Status(402)
    tenant.remember("Invoices go to Porto", "ines")
    tenant.remember("Invoices go to Ghent", "ines")
    assert "0 live, 0 backfill, 2 memories" in cli.output("status", "--agent", "default")

    new = ({"action": "add", "other": None, "text": None, "memory": number} for number in (1, 2))
    reply = {"decisions": list(new)}
    model.respond = lambda request: reply
    tenant.learn()
    assert "0 memories" in cli.output("status", "--agent", "default")


def test_retry_learns_from_a_run_that_was_set_aside(cli, tenant, model):
    model.respond = lambda request: Stop("refusal")
    tenant.record_failure("Refund order 4411", "Give a reason code.", agent="bot")

    def is_set_aside():
        tenant.post("/v1/agents/bot/reflect")  # Skips the pauses between attempts.
        return tenant.runtime("bot")["set_aside"]

    eventually(is_set_aside)
    model.respond = lambda request: NOTHING
    assert cli.output("retry", "--agent", "bot").startswith("Trying again with 1 run or memory.")
    assert tenant.learn("bot")["learned"] == 1
    assert cli.output("retry", "--agent", "bot") == "Agent bot has nothing set aside.\n"
