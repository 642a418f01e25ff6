"""Each check gives the ways in which its promise was broken, from Postgres and Temporal and not through the API."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowQueryFailedError
from temporalio.service import RPCError

from afterwit.workflows.agent_learning import AgentLearning
from benchmarks.chaos.aftermath import ALLOWANCE, Aftermath
from benchmarks.chaos.writes import CAPS, SKILLS_LOADED

_SAVED = """
SELECT tenant_id, run::jsonb ->> 'task', id FROM episodes
UNION ALL
SELECT tenant_id, content, id FROM memories WHERE sources = '{}' AND invalid_at IS NULL
"""
_LEARNED = """
SELECT id, step FROM witness.steps
UNION ALL SELECT episode_id, 'credit' FROM evidence
UNION ALL SELECT episode_id, 'finding' FROM findings
UNION ALL SELECT unnest(sources), 'memory' FROM memories WHERE pattern IS NULL
"""
_STEPS = ("stage harvested", "stage reflected", "stage learned", "consultation done")
_ONCE = dict.fromkeys(_STEPS, 1) | {"memory": 1, "credit": SKILLS_LOADED}
_QUERY_TIMEOUT = timedelta(seconds=5)


def writes_exist_once(aftermath: Aftermath) -> list[str]:
    stored = Counter(aftermath.database.execute(_SAVED))
    given = Counter((write.tenant, write.text, id_) for write, id_ in aftermath.clients.acknowledged)
    return [f"lost: {row}" for row in given - stored] + [f"surplus: {row}" for row in stored - given]


def episodes_were_learned_once(aftermath: Aftermath) -> list[str]:
    learned: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for episode_id, what in aftermath.database.execute(_LEARNED):
        learned[episode_id][what] += 1
    return [
        f"{id_} has {dict(learned[id_])}"
        for write, id_ in aftermath.clients.acknowledged
        if write.is_episode and learned[id_] != Counter(_ONCE | {"finding": write.is_failure})
    ]


def ops_kept_to_their_caps(aftermath: Aftermath) -> list[str]:
    if not aftermath.cycles_at_a_cap():
        return ["no cycle reached a cap, so none was put to the test"]
    cycles = aftermath.ops_by_cycle().items()
    return [
        f"cycle {cycle}: {ops[op]} {op} ops" for cycle, ops in cycles for op, cap in CAPS if ops[op] > cap
    ]


def tokens_kept_to_the_budget(aftermath: Aftermath) -> list[str]:
    spending = aftermath.spending
    if max(spending.billed, spending.booked) > ALLOWANCE:
        return [f"{spending} with {ALLOWANCE} tokens left"]
    return [] if spending.was_held_back else ["no work waited for the budget, so it was not put to the test"]


def nothing_is_stuck(aftermath: Aftermath) -> list[str]:
    undone = aftermath.database.execute("SELECT id, consultation FROM memories WHERE consultation <> 'done'")
    return [f"{id_} is {state}" for id_, state in undone] + asyncio.run(_busy_for_too_long(aftermath))


async def _busy_for_too_long(aftermath: Aftermath) -> list[str]:
    """A workflow is not stuck if it ends, or is an agent's and is seen to wait for a nudge."""
    temporal, deadline = await aftermath.deployment.temporal(), time.monotonic() + aftermath.patience
    busy = {each.id async for each in temporal.list_workflows("ExecutionStatus = 'Running'")}
    while (busy := await _still_busy(temporal, busy)) and time.monotonic() < deadline:
        await asyncio.sleep(1)
    return [f"{workflow_id} is still busy" for workflow_id in sorted(busy)]


async def _still_busy(temporal: Client, workflow_ids: Iterable[str]) -> set[str]:
    return {each for each in workflow_ids if not await _is_at_rest(temporal, each)}


async def _is_at_rest(temporal: Client, workflow_id: str) -> bool:
    handle = temporal.get_workflow_handle(workflow_id)
    try:
        described = await handle.describe()
        if described.workflow_type != AgentLearning.__name__:
            return described.status != WorkflowExecutionStatus.RUNNING
        state = await handle.query(AgentLearning.state, rpc_timeout=_QUERY_TIMEOUT)
    except (RPCError, WorkflowQueryFailedError):
        return False
    awaited = described.raw_description.pending_activities or described.raw_description.pending_children
    return not (awaited or state.draining or state.live_due_at or state.model.has_work)


CHECKS: dict[str, Callable[[Aftermath], list[str]]] = {
    "Every acknowledged write exists once": writes_exist_once,
    "Every episode was learned from once": episodes_were_learned_once,
    "No cycle passed a cap on structural ops": ops_kept_to_their_caps,
    "No tenant passed its token budget": tokens_kept_to_the_budget,
    "Nothing is stuck": nothing_is_stuck,
}
