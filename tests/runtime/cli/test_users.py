import json

from tests.api.packs_support import backdate, configure
from tests.server import eventually


def test_a_user_is_exported_and_erased_only_once_that_is_confirmed(cli, tenant):
    tenant.remember("Prefers aisle seats", "org/7")
    tenant.record("Book a flight", "org/7", agent="travel")

    assert cli.run("users", "erase", "org/7").exit_code == 1
    rows = [json.loads(line)["row"] for line in cli.output("users", "export", "org/7").splitlines()]
    assert {row["agent_id"] for row in rows} == {"default", "travel"}

    assert "Erased 1 run, 1 memory, 0 recalls" in cli.output("users", "erase", "org/7", "--yes")
    assert cli.output("users", "export", "org/7") == ""


def test_an_empty_user_id_is_refused(cli):
    assert "422" in cli.failure("users", "export", "")
    assert "422" in cli.failure("users", "erase", "", "--yes")


def test_purge_takes_out_what_is_too_old(cli, server, tenant):
    configure(tenant, paused=True)  # A run that is being learned from would wait for the next sweep.
    old = tenant.record("Book a flight")
    backdate(server, tenant, "episodes", "kept_since", 91)
    new = tenant.record("Book a hotel")

    assert cli.output("purge").startswith("Took out the text of ")

    # The sweep may have been at it first.
    eventually(lambda: tenant.episode(old)["task"] is None)
    assert tenant.episode(new)["task"] == "Book a hotel"
    assert cli.json("purge")["episodes"] == 0
