import json

from tests.api.trials_support import start_canary


def test_insights_say_when_the_lift_is_not_yet_known(cli, services, tenant):
    canary_id = start_canary(services, tenant)

    shown = cli.output("insights")

    assert "not yet known: set holdout_rate" in shown
    assert canary_id in shown
    assert [skill["name"] for skill in cli.json("insights")["skills"]] == ["refunds"]


def test_runs_are_exported_as_lines_or_as_an_array(cli, tenant):
    assert cli.json("export") == []
    ids = [tenant.record(task) for task in ("Réserver\nun vol", "Book a train", "Book a bus")]

    assert [json.loads(line)["episode_id"] for line in cli.output("export").splitlines()] == ids
    assert [run["episode_id"] for run in cli.json("export", "--limit", 2)] == ids[:2]
    assert [run["episode_id"] for run in cli.json("export", "--after", ids[1])] == ids[2:]
