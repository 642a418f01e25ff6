import subprocess
import sys
from datetime import datetime, timedelta

import pytest

import afterwit
from afterwit.runtime.cli import remote, skill_lookup
from afterwit.runtime.errors import StartupError
from tests.server import BOOTSTRAP_KEY

HOSTILE = "Refunds are [bold red]slow[/] \x1b]0;title\x07"
SHOWN = "Refunds are [bold red]slow[/] \\x1b]0;title\\x07"


def test_the_module_runs_as_the_command_without_loading_the_server():
    command = [sys.executable, "-X", "importtime", "-m", "afterwit.runtime", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout == f"afterwit {afterwit.__version__}\n"
    assert loaded & {"typer", "fastapi", "numpy", "sqlalchemy", "temporalio"} == {"typer"}


def test_a_service_that_cannot_start_says_why_in_one_line(offline_cli, monkeypatch):
    def refuse(host, port):
        raise StartupError(f"{host}:{port} is in use")

    monkeypatch.setattr("afterwit.runtime.serve.serve", refuse)
    assert offline_cli.failure("serve") == "afterwit: 127.0.0.1:8080 is in use"


@pytest.mark.parametrize("command", ["status", "recall refund", "skills", "keys list", "episode ep_1"])
def test_with_no_server_a_command_says_how_to_start_one(offline_cli, command):
    assert "Start it with `afterwit serve`" in offline_cli.failure(*command.split())


def test_a_bad_argument_is_named_without_asking_the_server(offline_cli):
    assert offline_cli.failure("remember", " ") == "afterwit: content: must not be blank"
    assert "user_id" in offline_cli.failure("remember", "Likes tea", "--user", "")


def test_a_wrong_key_a_missing_key_and_a_refusal_are_told_apart(cli):
    assert "does not accept this API key" in cli.with_key("aw_wrong").failure("status")
    assert "needs an API key" in cli.with_key("").failure("status")
    assert cli.failure("skills", "--agent", "not an id").endswith("(HTTP 422)")
    assert cli.failure("episode", "ep_none").endswith("(HTTP 404)")


def test_a_memory_is_recalled_for_its_user_until_it_is_replaced(cli):
    scope = "--agent", "bot", "--user", "ines"
    old = cli.output("remember", "Invoices go to Porto", *scope).strip()
    assert "Porto" in cli.output("recall", "Where do invoices go?", *scope)
    assert cli.output("recall", "Where do invoices go?", "--agent", "bot") == ""

    saved = cli.json("remember", "Invoices go to Ghent", "--kind", "lesson", "--replaces", old, *scope)
    [memory] = cli.json("recall", "Where do invoices go?", *scope)["memories"]
    assert ([memory["id"]], memory["kind"]) == (saved["memory_ids"], "lesson")


def test_status_lists_every_agent_across_pages(cli, monkeypatch):
    monkeypatch.setattr(remote, "PAGE_SIZE", 2)
    agents = ["a", "b", "team/bot"]
    for agent in agents:
        cli.output("remember", "Likes tea", "--agent", agent)
    assert sorted(row.split()[0] for row in cli.output("status").splitlines()[1:]) == agents
    assert cli.json("status", "--agent", "team/bot")["memories"] == 1
    assert "Memories      1" in cli.output("status", "--agent", "team/bot")


def test_skills_are_listed_across_pages_and_shown_as_served(cli, tenant, monkeypatch):
    monkeypatch.setattr(skill_lookup, "PAGE_SIZE", 2)
    names = ["returns", "exchanges", "refunds"]
    for name in names:
        tenant.author(name, "Refund an order", "Check the date.", agent="bot")
    assert [row.split()[0] for row in cli.output("skills", "--agent", "bot").splitlines()[1:]] == sorted(
        names
    )

    served = tenant.http.get("/v1/skills/refunds/SKILL.md", params={"agent_id": "bot"}).text
    assert cli.output("skills", "show", "refunds", "--agent", "bot") == served
    assert cli.output("skills", "--agent", "bot", "show", "refunds") == served
    assert cli.failure("skills", "show", "refunds") == "afterwit: agent default has no skill named refunds"


def test_stored_text_is_shown_as_text_and_exact_in_json(cli, tenant):
    tenant.author("refunds", "Refund an order", HOSTILE, agent="bot")
    run = {"task": HOSTILE, "tool_calls": [{"name": HOSTILE, "error": HOSTILE}]}
    episode_id = tenant.http.post("/v1/episodes", json=run).json()["episode_id"]
    for command in "skills show refunds --agent bot", "skills rules --agent bot", f"episode {episode_id}":
        output = cli.output(*command.split())
        assert SHOWN in output
        assert "\x1b" not in output
    assert cli.json("episode", episode_id)["task"] == HOSTILE


def test_a_key_has_its_scopes_until_it_is_revoked(cli):
    secret = cli.output("keys", "create", "ci", "--scope", "learn", "--scope", "review").strip()
    [key] = [key for key in cli.json("keys", "list") if key["name"] == "ci"]
    assert sorted(key["scopes"]) == ["learn", "review"]
    assert key["id"] in cli.output("keys", "list")
    assert cli.with_key(secret).failure("keys", "list").endswith("(HTTP 403)")

    assert secret not in cli.failure("keys", "revoke", secret)
    cli.output("keys", "revoke", key["id"])
    assert "does not accept" in cli.with_key(secret).failure("status")


def test_a_key_can_be_bound_and_given_a_lifetime(cli):
    cli.output("keys", "create", "phone", "--agent", "support", "--user", "ann", "--days", "30")

    key = cli.json("keys", "list")[-1]
    lifetime = datetime.fromisoformat(key["expires_at"]) - datetime.fromisoformat(key["created_at"])
    assert (key["agent_id"], key["user_id"], round(lifetime / timedelta(days=1))) == ("support", "ann", 30)
    assert "support" in cli.output("keys", "list")


def test_the_bootstrap_key_acts_for_the_tenant_that_it_names(cli, tenant):
    bootstrap = cli.with_key(BOOTSTRAP_KEY)
    assert bootstrap.failure("keys", "create", "ci").endswith("(HTTP 400)")
    created = bootstrap.json("keys", "create", "ci", "--tenant", tenant.id)
    assert created["id"] in cli.output("keys", "list")
