"""The child workflows of one learning cycle, in the order in which they run."""

from temporalio import workflow

from afterwit.activities.base import Counts
from afterwit.activities.learning import LearningActivities
from afterwit.activities.packs import PackActivities
from afterwit.service.cycle.stages import Slice
from afterwit.service.packs.materializing import Grant, Materialized
from afterwit.workflows.policies import BATCHED


@workflow.defn
class HarvestLabels:
    @workflow.run
    async def run(self, slice_: Slice) -> Counts:
        return await workflow.execute_activity_method(
            LearningActivities.harvest_labels,
            slice_,
            summary="Label each run and credit what it used",
            **BATCHED,
        )


@workflow.defn
class Reflect:
    @workflow.run
    async def run(self, slice_: Slice) -> Counts:
        return await workflow.execute_activity_method(
            LearningActivities.file_findings,
            slice_,
            summary="Find corrections, broken rules and tool errors, and file them by kind of task",
            **BATCHED,
        )


@workflow.defn
class ReconcileMemories:
    @workflow.run
    async def run(self, slice_: Slice) -> Counts:
        return await workflow.execute_activity_method(
            LearningActivities.publish_lessons,
            slice_,
            summary="Merge like findings; share those that are corroborated",
            **BATCHED,
        )


@workflow.defn
class MaterializePack:
    @workflow.run
    async def run(self, grant: Grant) -> Materialized:
        return await workflow.execute_activity_method(
            PackActivities.materialize_pack,
            grant,
            summary="Apply the granted ops, train the router, compare with the active pack",
            **BATCHED,
        )
