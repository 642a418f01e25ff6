"""An operator's view of one agent's workflows, and faults injected where real ones arise: in Postgres."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from afterwit.activities.base import AgentRef
from afterwit.models import EpisodeIn, Lane
from afterwit.runtime.namespace import UPKEEP_SCHEDULE
from afterwit.runtime.services import Services
from afterwit.service import agents, episodes
from afterwit.service.access import Caller
from afterwit.workflows.agent_learning import AgentLearning
from afterwit.workflows.policies import TASK_QUEUE
from afterwit.workflows.progress import Debounce, Progress
from tests.runtime.stack.support import sql

BRIEF = Debounce(quiet=timedelta(seconds=0.5), longest=timedelta(seconds=10))
TASK, RULE, USER = "Refund the zebrawood desk", "Quote the marmalade policy in every refund.", "user-quokka"
USERS_WORDS = ("zebrawood", "marmalade", "quokka")


async def until(check):
    """Waits for the coroutine function `check` to give something true, and gives that."""
    async with asyncio.timeout(90):
        while not (result := await check()):
            await asyncio.sleep(0.15)
    return result


@dataclass
class Agent:
    services: Services
    temporal: Client
    ref: AgentRef

    @property
    def workflow(self):
        return self.temporal.get_workflow_handle(self.ref.workflow_id)

    async def start(self, debounce=BRIEF):
        return await self.temporal.start_workflow(
            AgentLearning.run, Progress(self.ref, debounce), id=self.ref.workflow_id, task_queue=TASK_QUEUE
        )

    def store(self, runs=1, lane=Lane.live, task=TASK, rule=RULE):
        """Records runs as the API does, but sends no nudge."""
        run = EpisodeIn(
            scope={"agent_id": self.ref.agent_id, "user_id": USER},
            task=task,
            verification={"passed": False, "details": rule} if rule else None,
        )
        stored = episodes.record(self.services.core, self._caller, [run] * runs, lane)
        return [each.episode_id for each in stored]

    async def nudge(self, urgent=False):
        await self.workflow.signal(AgentLearning.nudge, urgent)

    async def sweep(self):
        await self.temporal.get_schedule_handle(UPKEEP_SCHEDULE).trigger()

    async def state(self):
        return await self.workflow.query(AgentLearning.state)

    def runtime(self):
        return agents.agent_runtime(self.services.core, self._caller, self.ref.agent_id)

    async def settled(self):
        """Waits until nothing is pending and the workflow has seen that, and gives its state."""

        async def check():
            if self.runtime().mode != "caught_up":
                return None
            state = await self.state()
            return None if state.draining or state.live_due_at else state

        return await until(check)

    async def backing_off(self):
        async def check():
            return [timer for timer in await self.events("TIMER_STARTED") if "Back off" in summary(timer)]

        return (await until(check))[-1]

    async def events(self, kind):
        wanted = EventType.Value(f"EVENT_TYPE_{kind}")
        return [event for event in (await self.workflow.fetch_history()).events if event.event_type == wanted]

    async def cycles(self):
        """The first child of each cycle that had runs."""
        children = await self.events("START_CHILD_WORKFLOW_EXECUTION_INITIATED")
        return [child for child in children if "HarvestLabels" in summary(child)]

    async def histories(self):
        """The workflow's history, then those of its children."""
        started = await self.events("CHILD_WORKFLOW_EXECUTION_STARTED")
        children = [
            each.child_workflow_execution_started_event_attributes.workflow_execution for each in started
        ]
        handles = [self.temporal.get_workflow_handle(c.workflow_id, run_id=c.run_id) for c in children]
        return [await handle.fetch_history() for handle in (self.workflow, *handles)]

    def sql(self, statement):
        """As the superuser: the service's own connections may not change the schema."""
        return sql(self.services.settings.database_url.get_secret_value(), statement)

    @contextmanager
    def failing(self, error, when="true"):
        """Moving one of the tenant's runs on fails, with a message that quotes the run."""
        raising = f"RAISE USING ERRCODE = '{error}', MESSAGE = NEW.user_id || NEW.run::text;"
        with self._before_each_move(f"IF {when} THEN {raising} END IF;"):
            yield

    @contextmanager
    def held_at(self, stage):
        """The step that moves runs to `stage` waits inside its transaction. Gives a wait for it to get there."""

        async def is_waiting():
            return self.sql(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"
            )

        waiting = f"IF NEW.stage = '{stage}' THEN PERFORM pg_advisory_xact_lock_shared(7); END IF;"
        with self._before_each_move(waiting), self.services.core.database.transaction("") as tx:
            tx.connection.exec_driver_sql("SELECT pg_advisory_xact_lock(7)")
            yield lambda: until(is_waiting)

    @contextmanager
    def _before_each_move(self, body):
        self.sql(
            f"""CREATE SEQUENCE attempts;
            CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN NEW; END $$;
            CREATE TRIGGER fault BEFORE UPDATE OF stage ON episodes FOR EACH ROW
            WHEN (NEW.tenant_id = '{self.ref.tenant_id}' AND NEW.stage <> 'set_aside') EXECUTE FUNCTION fault()"""
        )
        try:
            yield
        finally:
            self.sql("DROP FUNCTION fault CASCADE; DROP SEQUENCE attempts")

    @property
    def _caller(self):
        return Caller(self.ref.tenant_id, "test")


def summary(event):
    return event.user_metadata.summary.data.decode().strip('"')


def seconds_between(earlier, later):
    return (later.event_time.ToDatetime() - earlier.event_time.ToDatetime()).total_seconds()


def users_words_in(histories):
    raw = b"".join(event.SerializeToString() for history in histories for event in history.events)
    return [word for word in USERS_WORDS if word.encode() in raw]
