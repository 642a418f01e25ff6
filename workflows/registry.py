"""The workflows that a worker runs, and the sandbox that it runs them in."""

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from afterwit.workflows.agent_learning import AgentLearning
from afterwit.workflows.backfill import Backfill
from afterwit.workflows.canary import Canary
from afterwit.workflows.consulting import ReconcileWithModel, ReflectWithModel
from afterwit.workflows.curation import Curate, Evolve
from afterwit.workflows.cycle import HarvestLabels, MaterializePack, ReconcileMemories, Reflect
from afterwit.workflows.erasure import EraseUser
from afterwit.workflows.reembed import Reembed
from afterwit.workflows.upkeep import Upkeep
from afterwit.workflows.webhooks import DeliverWebhook

WORKFLOWS: list[type] = [
    AgentLearning,
    HarvestLabels,
    Reflect,
    ReconcileMemories,
    ReflectWithModel,
    ReconcileWithModel,
    MaterializePack,
    Reembed,
    Backfill,
    Canary,
    Curate,
    Evolve,
    DeliverWebhook,
    EraseUser,
    Upkeep,
]
# Our modules hold no state, and importing them again for every run would cost more than the run.
RUNNER = SandboxedWorkflowRunner(
    SandboxRestrictions.default.with_passthrough_modules("afterwit", "pydantic_core")
)
