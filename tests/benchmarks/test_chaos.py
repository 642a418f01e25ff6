"""The short form of the chaos run, and the proof that each of its checks can fail."""

import asyncio
from dataclasses import replace

import pytest

from benchmarks.chaos import checks
from benchmarks.chaos.aftermath import ALLOWANCE
from benchmarks.chaos.deployment import Part
from benchmarks.chaos.run import chaos_run
from tests.server import eventually

# A lost step is tried again only after its timeout, and a loaded machine stretches each restart.
pytestmark = pytest.mark.timeout(900)

FIRST_RUN = "(SELECT min(id) FROM episodes)"


@pytest.fixture(scope="module")
def aftermath(tmp_path_factory):
    with chaos_run(writes=240, kills=len(Part), seed=1, logs=tmp_path_factory.mktemp("chaos")) as finished:
        yield finished


def test_every_part_was_killed_and_every_write_acknowledged(aftermath):
    assert aftermath.kills.keys() == set(Part)
    assert len(aftermath.clients.acknowledged) == 240


@pytest.mark.parametrize("promise", checks.CHECKS)
def test_each_promise_holds(aftermath, promise):
    assert checks.CHECKS[promise](aftermath) == []


@pytest.mark.parametrize(
    ("check", "damage"),
    [
        (checks.writes_exist_once, f"DELETE FROM episodes WHERE id = {FIRST_RUN}"),
        (checks.writes_exist_once, "UPDATE memories SET sources = '{}'"),
        (checks.episodes_were_learned_once, f"UPDATE episodes SET stage = 'learned' WHERE id = {FIRST_RUN}"),
        (
            checks.episodes_were_learned_once,
            f"UPDATE episodes SET consultation = 'done' WHERE id = {FIRST_RUN}",
        ),
        (checks.episodes_were_learned_once, f"DELETE FROM evidence WHERE episode_id = {FIRST_RUN}"),
        (checks.episodes_were_learned_once, "DELETE FROM findings"),
        (checks.ops_kept_to_their_caps, "INSERT INTO witness.packs SELECT * FROM witness.packs"),
        (checks.ops_kept_to_their_caps, "DELETE FROM witness.packs"),
    ],
)
def test_a_check_notices_damage_in_postgres(aftermath, check, damage):
    with aftermath.database.transaction(force_rollback=True):
        aftermath.database.execute(damage)
        assert check(aftermath)


@pytest.mark.parametrize(
    "change", [{"billed": ALLOWANCE + 1}, {"booked": ALLOWANCE + 1}, {"was_held_back": False}]
)
def test_the_budget_check_notices_overspending_and_a_budget_that_was_never_reached(aftermath, change):
    assert checks.tokens_kept_to_the_budget(
        replace(aftermath, spending=replace(aftermath.spending, **change))
    )


def test_a_workflow_that_nothing_runs_counts_as_stuck(aftermath):
    temporal = asyncio.run(aftermath.deployment.temporal())
    stuck = asyncio.run(temporal.start_workflow("Reflect", id="abandoned", task_queue="unserved"))

    assert eventually(
        lambda: "abandoned is still busy" in checks.nothing_is_stuck(replace(aftermath, patience=0))
    )
    asyncio.run(stuck.terminate())
