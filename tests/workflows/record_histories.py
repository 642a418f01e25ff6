"""Takes a real service through each path of its workflows, and saves their histories: `make histories`."""

import asyncio
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from afterwit.activities.base import AgentRef
from afterwit.models import BackfillIn, ChangeSource, Lane, OpType, Section, SkillIn
from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from afterwit.service.access import Caller
from afterwit.service.notices import notify
from afterwit.service.policy import Policy
from afterwit.service.skills import changes
from afterwit.service.skills.authoring import author_skill
from afterwit.store import errands, scopes, skills, tables
from afterwit.store.changesets import StoredChangeset
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.workflows.agent_learning import AgentLearning
from afterwit.workflows.backfill import Backfill, start_options
from afterwit.workflows.policies import TASK_QUEUE
from afterwit.workflows.reembed import Reembed
from tests.scripted_model import API_KEY, ScriptedModel, Status
from tests.server import serving
from tests.workflows.support import Agent, until

HISTORIES = Path(__file__).with_name("histories")
# These describe the machine that ran the workflow, and replay reads none of them.
_DROPPED = {"identity", "stackTrace", "workerVersion", "binaryChecksum", "requestId", "taskId"}


REPLIES = {
    "Reflection": {
        "verdicts": [],
        "marks": [],
        "edits": [],
        "memories": [{"content": "Has a zebrawood desk.", "kind": "fact", "run": 1}],
    },
    "Reconciliation": {"decisions": []},
    "Card": {"card": "Has a zebrawood desk."},
}


async def exercise(services, model):
    model.respond = lambda request: Status(503, retry_after=0)
    temporal = await services.temporal()
    agent, unstarted = (
        Agent(services, temporal, AgentRef("tenant", name)) for name in ("agent", "unstarted")
    )
    await agent.start()
    for each in (agent, unstarted):
        each.store(1, Lane.live)
        each.store(1, Lane.backfill)
    await agent.sweep()

    async def waits_for_the_model():
        return agent.runtime().waiting_for

    await until(waits_for_the_model)
    model.respond = lambda request: REPLIES.get(request.schema_title, {})
    await agent.settled()
    await unstarted.settled()
    agent.store()
    with agent.failing("disk_full"):
        await agent.nudge(urgent=True)
        await agent.backing_off()
    await agent.workflow.execute_update(AgentLearning.configure, {"merge_cap": 0})
    await agent.workflow.execute_update(AgentLearning.run_now)
    await agent.settled()
    request = BackfillIn(agent_id="agent", use_model=True, page_size=2)
    await temporal.execute_workflow(Backfill.run, **start_options("tenant", "backfill", request))
    await agent.settled()
    await temporal.execute_workflow(Reembed.run, {}, id="reembed", task_queue=TASK_QUEUE)
    await run_errands(services)
    return [history async for history in temporal.list_workflows().map_histories()]


async def run_errands(services):
    """One of each kind. The canary is the last to end."""
    core, caller = services.core, Caller("tenant", "test")
    skill = SkillIn(name="refunds", description="Refunding orders", bullets=[{"content": "Verify identity"}])
    skill_id = author_skill(replace(core, policy=Policy()), caller, skill).skill_id
    with core.database.transaction("tenant") as tx:
        revision = scopes.advance_one(tx, ScopeKey("default"))
        addition = Op(OpType.add, StoredRule("b-00000001", Section.steps, "Say sorry"))
        draft = StoredChangeset("default", "refunds", (addition,), ChangeSource.evolution, "")
        changes.submit(core, tx, draft, revision)
        errands.ask(tx, errands.Kind.curate, "default")
        errands.ask(tx, errands.Kind.erase_user, "default", "era_1")
        errands.ask(tx, errands.Kind.evolve, "default", skill_id)
        # Of a changeset that does not exist, so that nothing is posted.
        notify(core, tx, "changeset.reviewed", "default", "cs_gone")

    async def at_most(count):
        with core.database.autocommit("tenant") as tx:
            return len(tx.connection.execute(tables.errands.select()).all()) <= count

    await until(lambda: at_most(1))
    with core.database.transaction("tenant") as tx:
        revision = scopes.advance_one(tx, ScopeKey("default"))
        changes.end_canary(core, tx, skills.get(tx, skill_id), revision, "rejected", "Ended by hand.")
    await until(lambda: at_most(0))


def save(histories):
    """Keeps the longest history of each type of workflow and way of ending."""
    chosen = {}
    for history in sorted(histories, key=lambda each: len(each.events)):
        events = json.loads(history.to_json(), object_hook=_scrubbed)["events"]
        kind = events[0]["workflowExecutionStartedEventAttributes"]["workflowType"]["name"]
        _, closed, ending = events[-1]["eventType"].partition("WORKFLOW_EXECUTION_")
        chosen[f"{kind}-{ending.lower() if closed else 'running'}"] = history.workflow_id, events
    for old in HISTORIES.glob("*.json"):
        old.unlink()
    for name, (workflow_id, events) in chosen.items():
        lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
        text = f'{{"workflowId":{json.dumps(workflow_id)},"events":[\n{lines}\n]}}\n'
        (HISTORIES / f"{name}.json").write_text(text)
        print(f"{name}: {len(events)} events")


def _scrubbed(fields):
    if "normalName" in fields:  # A worker's own task queue is named after its host.
        return {"name": fields["normalName"]}
    return {name: value for name, value in fields.items() if name not in _DROPPED}


if __name__ == "__main__":
    import tests.conftest  # noqa: F401 - it clears the developer's own settings.

    with (
        tempfile.TemporaryDirectory(prefix="afterwit-") as folder,
        ScriptedModel() as model,
        serving(
            Path(folder, "home"),
            AFTERWIT_LLM_PROVIDER="anthropic",
            AFTERWIT_LLM_BASE_URL=model.url,
            AFTERWIT_WEBHOOK_URL=model.url,
            AFTERWIT_ANTHROPIC_API_KEY=API_KEY,
        ) as server,
        open_services(Settings(home=server.home, llm_provider="none", webhook_url=model.url)) as services,
    ):
        save(asyncio.run(exercise(services, model)))
