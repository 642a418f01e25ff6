"""The scheduled sweep: it finds work that a lost nudge left or that is due, restores schedules and applies retention."""

import asyncio
from collections import Counter

from temporalio import workflow

from afterwit.activities.backfill import BackfillActivities
from afterwit.activities.base import Counts
from afterwit.activities.curation import CurationActivities
from afterwit.activities.upkeep import UpkeepActivities
from afterwit.workflows.nudging import nudge
from afterwit.workflows.policies import QUICK
from afterwit.workflows.reembed import reembed_if_due

# Each takes up to ten seconds, and a sweep that lasts over a minute puts off the next.
RETENTION_ROUNDS = 4


@workflow.defn
class Upkeep:
    @workflow.run
    async def run(self) -> Counts:
        agents = await workflow.execute_activity_method(
            UpkeepActivities.find_agents_with_work, summary="Find agents with runs that wait", **QUICK
        )
        await asyncio.gather(*map(nudge, agents))
        await reembed_if_due()
        restored = await workflow.execute_activity_method(
            BackfillActivities.restore_schedules, summary="Restore lost backfill schedules", **QUICK
        )
        due = await workflow.execute_activity_method(
            CurationActivities.ask_for_due_curation, summary="Have agents curated that are due", **QUICK
        )
        tidied = await workflow.execute_activity_method(
            UpkeepActivities.tidy_traces, summary="Settle quiet traces; purge old ones", **QUICK
        )
        expired = await expire_old()
        return {"agents_nudged": len(agents), "agents_to_curate": due, **restored, **tidied, **expired}


async def expire_old() -> Counts:
    total: Counter[str] = Counter()
    for _ in range(RETENTION_ROUNDS):
        expired = await workflow.execute_activity_method(
            UpkeepActivities.apply_retention, summary="Take out what is too old to keep", **QUICK
        )
        if not expired:
            break
        total.update(expired)
    return dict(total)
