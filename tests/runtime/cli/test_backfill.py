import os
import signal
import subprocess
import sys

import pytest

from tests.server import eventually

BACKFILL = ("backfill", "--agent", "default")
CREATE = ("backfill", "schedule", "create", "--agent", "default")


def test_a_range_includes_its_last_day(cli, tenant):
    for moment in (
        "2026-02-28T23:59:59Z",
        "2026-03-01T00:00:00Z",
        "2026-03-01T23:59:59Z",
        "2026-03-02T00:00:00Z",
    ):
        tenant.record("Refund order 7", occurred_at=moment)
    tenant.learn()

    assert (
        cli.output(*BACKFILL, "--from", "2026-03-01", "--to", "2026-03-01")
        == "Backfilled 2 runs of default.\n"
    )
    assert eventually(lambda: "2 of 2 runs" in cli.output("backfill", "list"))


def test_a_time_is_taken_as_given_and_an_empty_range_is_said_to_be(cli):
    ended = cli.json(*BACKFILL, "--to", "2026-03-01T09:30+01:00")

    assert (ended["status"], ended["until"], ended["total"]) == ("completed", "2026-03-01T08:30:00Z", 0)
    assert "has no runs in that range" in cli.output("backfill", "follow", ended["id"])
    assert "has already completed" in cli.output("backfill", "cancel", ended["id"])


def test_ctrl_c_leaves_it_running_and_says_how_to_follow_it(cli, tenant):
    tenant.record("Refund order 7")
    tenant.learn()
    tenant.http.patch("/v1/agents/default/settings", json={"paused": True}).raise_for_status()
    command = [sys.executable, "-P", "-m", "afterwit.runtime", *BACKFILL]

    with subprocess.Popen(
        command, env=os.environ | cli.environment, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("0 of 1 run; the agent's learning is paused" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        advice = process.stderr.read()

    (running,) = eventually(lambda: cli.json("backfill", "list"))
    assert (process.returncode, running["status"]) == (130, "running")
    assert f"afterwit backfill follow {running['id']}" in advice
    assert "Traceback" not in advice
    cli.output("backfill", "cancel", running["id"])
    followed = cli.run("backfill", "follow", running["id"])
    assert (followed.exit_code, "cancelled after 0 of 1 run" in followed.stderr) == (1, True)


def test_a_schedule_is_created_listed_paused_resumed_and_removed(cli):
    made = cli.json(*CREATE, "--every", "90m", "--last", "48h")
    schedule = ("backfill", "schedule")

    assert cli.output(*schedule, "pause", made["id"]) == f"{made['id']} is paused.\n"
    row = cli.output(*schedule, "list").splitlines()[1]
    assert row.split() == [made["id"], "default", "every", "90m", "2d", "no", "paused"]
    assert "runs next: 20" in cli.output(*schedule, "resume", made["id"])
    assert cli.json(*schedule, "remove", made["id"]) == {"id": made["id"], "removed": True}
    assert cli.json(*schedule, "list", "--agent", "default") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("backfill",), "name the agent with --agent"),
        ((*BACKFILL, "list"), "put the options after `list`"),
        ((*BACKFILL, "--from", "yesterday"), "--from 'yesterday' is not a date; write it like"),
        ((*BACKFILL, "--from", ""), "--from '' is not a date"),
        ((*BACKFILL, "--to", "2026-02-30"), "--to '2026-02-30' is not a date (day"),
        ((*BACKFILL, "--to", "9999-12-31"), "between the years 1900 and 2999"),
        ((*BACKFILL, "--from", "2026-03-02", "--to", "2026-03-01"), "is not before --to 2026-03-01"),
        ((*BACKFILL, "--from", "2999-01-01"), "is in the future"),
        ((*BACKFILL, "--last", "1d", "--to", "2026-03-01"), "not both"),
        ((*BACKFILL, "--last", "0d"), "--last '0d' is not a whole number above 0"),
        ((*CREATE, "--last", "1d"), "one of --every and --cron"),
        ((*CREATE, "--last", "1d", "--every", "5"), "a unit (m, h, d)"),
        ((*CREATE, "--last", "1d", "--cron", "0 3"), "five fields"),
    ],
)
def test_bad_options_are_refused_with_their_cause(offline_cli, arguments, cause):
    assert cause in offline_cli.failure(*arguments)
