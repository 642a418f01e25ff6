"""Workflows that are running when new code is deployed must be able to go on."""

import json
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from afterwit.workflows import agent_learning, cycle
from afterwit.workflows.failures import DATA_CONVERTER
from afterwit.workflows.registry import RUNNER, WORKFLOWS

# The replayer hangs on a damaged history, beyond the reach of a signal.
pytestmark = pytest.mark.timeout(60, method="thread")

SAVED = sorted(Path(__file__).with_name("histories").glob("*.json"))


async def replay(path):
    saved = json.loads(path.read_text())
    history = WorkflowHistory.from_json(saved.pop("workflowId"), saved)
    await Replayer(
        workflows=WORKFLOWS, workflow_runner=RUNNER, data_converter=DATA_CONVERTER
    ).replay_workflow(history)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
async def test_a_saved_history_replays(path):
    await replay(path)


def test_every_workflow_has_a_saved_history():
    assert {path.stem.split("-")[0] for path in SAVED} == {each.__name__ for each in WORKFLOWS}


async def test_replay_catches_a_change_in_the_order_of_steps(monkeypatch):
    monkeypatch.setattr(agent_learning, "HarvestLabels", cycle.Reflect)
    with pytest.raises(workflow.NondeterminismError):
        await replay(next(path for path in SAVED if path.stem == "AgentLearning-running"))
