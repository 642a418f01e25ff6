"""An agent's learning with the language model. It runs beside the model-free cycles, within `AgentLearning`."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError, ChildWorkflowError

from afterwit.activities.base import AgentRef, Counts
from afterwit.activities.consulting import ConsultingActivities
from afterwit.service.consulting.attempts import Batch, Result
from afterwit.workflows.failures import reason_for
from afterwit.workflows.policies import CONSULTING, back_off, priority, search_attributes

_FIRST_BACK_OFF = timedelta(seconds=1)
_LONGEST_AFTER_BAD_REPLY = timedelta(seconds=16)
"""The provider is healthy then, and new work waits behind the pause."""


@dataclass(frozen=True)
class Round:
    agent: AgentRef
    batches: list[list[str]]
    after_probe: bool


@workflow.defn
class ReflectWithModel:
    @workflow.run
    async def run(self, round_: Round) -> list[Result]:
        return await _call_model(
            ConsultingActivities.reflect_on_runs, round_, "Judge, mark rules, propose edits and memories"
        )


@workflow.defn
class ReconcileWithModel:
    @workflow.run
    async def run(self, round_: Round) -> list[Result]:
        return await _call_model(
            ConsultingActivities.reconcile_memories, round_, "Compare with neighbours; rebuild the profile"
        )


async def _call_model(
    step: Callable[[Any, Batch], Awaitable[Result]], round_: Round, summary: str
) -> list[Result]:
    agent = round_.agent
    batches = (Batch(agent.tenant_id, agent.agent_id, ids, round_.after_probe) for ids in round_.batches)
    return await asyncio.gather(
        *(workflow.execute_activity_method(step, batch, summary=summary, **CONSULTING) for batch in batches)
    )


@dataclass
class ModelProgress:
    has_work: bool = False
    urgent: bool = False
    is_paused: bool = False
    rounds: int = 0
    totals: Counts = field(default_factory=dict)
    failures_in_a_row: int = 0
    is_outage: bool = False
    waiting_for: str | None = None


class ModelTrack:
    def __init__(
        self,
        agent: AgentRef,
        progress: ModelProgress,
        should_stop: Callable[[], bool],
        on_learned: Callable[[], None],
    ) -> None:
        self._agent, self._progress, self._should_stop = agent, progress, should_stop
        self._on_learned = on_learned

    async def run(self) -> None:
        progress = self._progress
        while True:
            await workflow.wait_condition(
                lambda: (progress.has_work and not progress.is_paused) or self._should_stop()
            )
            if self._should_stop():
                return
            progress.has_work = progress.urgent = False
            try:
                await self._update_progress(await self._round())
            except (ActivityError, ChildWorkflowError) as error:
                if workflow.cancellation_reason() is not None:
                    raise
                await self._update_progress([Result(failure=reason_for(error))])
            if progress.waiting_for:
                pause = back_off(_FIRST_BACK_OFF, progress.failures_in_a_row)
                with suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: progress.urgent or self._should_stop(),
                        timeout=pause if progress.is_outage else min(pause, _LONGEST_AFTER_BAD_REPLY),
                        timeout_summary=f"Wait for the model: {progress.waiting_for}",
                    )

    async def _round(self) -> list[Result]:
        agent, progress = self._agent, self._progress
        if progress.is_outage:
            probed = await workflow.execute_activity_method(
                ConsultingActivities.probe_model, agent, summary="Is the model back?", **CONSULTING
            )
            if probed.failure:
                return [probed]
        results: list[Result] = []
        for plan, child, what in (
            (ConsultingActivities.plan_reflection, ReflectWithModel, "runs"),
            (ConsultingActivities.plan_reconciliation, ReconcileWithModel, "memories"),
        ):
            batches = await workflow.execute_activity_method(
                plan, agent, summary=f"Batch the {what} that wait", **CONSULTING
            )
            if batches and not any(result.is_outage for result in results):
                progress.rounds += 1
                results += await workflow.execute_child_workflow(
                    child.run,
                    Round(agent, batches, after_probe=progress.is_outage),
                    id=f"{child.__name__}/{agent.tenant_id}/{agent.agent_id}/{progress.rounds}",
                    search_attributes=search_attributes(agent),
                    priority=priority(agent),
                    static_summary=f"Model round {progress.rounds}, {child.__name__}: {what}: {sum(map(len, batches))}",
                )
        return results

    async def _update_progress(self, results: list[Result]) -> None:
        progress = self._progress
        progress.has_work |= bool(results)
        if any(result.counts.get("runs_read") for result in results):
            self._on_learned()
        progress.totals = dict(sum((Counter(result.counts) for result in results), Counter(progress.totals)))
        progress.is_outage = any(result.is_outage for result in results)
        failed = [result for result in results if result.failure]
        # One bad batch among good ones is no reason to slow the rest.
        is_stuck = progress.is_outage or (bool(failed) and len(failed) == len(results))
        progress.failures_in_a_row = progress.failures_in_a_row + 1 if is_stuck else 0
        reason = max(failed, key=lambda result: result.is_outage).failure if is_stuck else None
        if reason != progress.waiting_for:
            with suppress(ActivityError):  # Postgres may be what failed.
                await workflow.execute_activity_method(
                    ConsultingActivities.note_waiting,
                    args=[self._agent, reason],
                    summary="Show why work waits",
                    **CONSULTING,
                )
        progress.waiting_for = reason
