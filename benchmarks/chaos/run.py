"""One chaos run: writes and kills, then the time that learning needs to catch up."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from random import Random

import httpx
import psycopg
import typer

from benchmarks.chaos.aftermath import ALLOWANCE, BUDGET, Aftermath, Spending
from benchmarks.chaos.deployment import Deployment, Part, deployed
from benchmarks.chaos.model import TIMEOUT_SECONDS, FaultyScript
from benchmarks.chaos.writes import TENANTS, THRIFTY, Clients, Write, planned_writes
from benchmarks.load import CLIENTS
from tests.scripted_model import API_KEY, ScriptedModel

PATIENCE_SECONDS = 330
"""For any sign of progress. The longest back-off and a sweep take 300."""
_LONGEST_CALM_SECONDS = 4
_LEARNING_PATIENCE_SECONDS = 15
# Tomorrow's is spent too, in case the run passes midnight.
_SPEND_BUDGET = """
INSERT INTO usage (tenant_id, day, purpose, calls, input_tokens, output_tokens)
VALUES (%(tenant)s, current_date, 'earlier', 1, %(budget)s - %(left)s, 0),
       (%(tenant)s, current_date + 1, 'earlier', 1, %(budget)s, 0)
"""
_BOOKED = "SELECT sum(input_tokens + output_tokens) FROM usage WHERE tenant_id = %s AND purpose <> 'earlier'"
_WORK = """
SELECT tenant_id, count(*) FROM (
    SELECT tenant_id FROM episodes WHERE stage NOT IN ('learned', 'set_aside') OR consultation = 'waiting'
    UNION ALL SELECT tenant_id FROM memories WHERE consultation IN ('waiting', 'compared')
    UNION ALL SELECT tenant_id FROM agents WHERE packs_asked > packs_answered
) AS work GROUP BY tenant_id
"""


@contextmanager
def chaos_run(writes: int, kills: int, seed: int, logs: Path) -> Iterator[Aftermath]:
    """The seed fixes the writes, the order of the kills and the model's faults, but not how processes interleave."""
    random = Random(seed)
    planned, script = planned_writes(writes, random), FaultyScript(Random(seed))
    with (
        ScriptedModel(script) as model,
        deployed(
            logs,
            AFTERWIT_ANTHROPIC_API_KEY=API_KEY,
            AFTERWIT_LLM_BASE_URL=model.url,
            AFTERWIT_LLM_TIMEOUT_SECONDS=str(TIMEOUT_SECONDS),
            AFTERWIT_LLM_MAX_TOKENS="1000",
            AFTERWIT_DAILY_TOKEN_BUDGET=str(BUDGET),
        ) as deployment,
        httpx.Client(base_url=deployment.url, timeout=60) as http,
    ):
        clients = Clients(http)
        clients.set_up_agents(planned)
        with deployment.database() as database:
            database.execute(Path(__file__).with_name("witness.sql").read_bytes())
            database.execute(_SPEND_BUDGET, {"tenant": THRIFTY, "budget": BUDGET, "left": ALLOWANCE})
        began = time.monotonic()
        killed = _write_and_kill(deployment, clients, planned, kills, random)
        script.is_faulty, calmed = False, time.monotonic()
        with deployment.database() as database:
            _catch_up(database, set(TENANTS) - {THRIFTY})
            recovered = time.monotonic()
            spending = Spending(
                billed=sum(c.input_tokens + c.output_tokens for c in model.calls if THRIFTY in c.user),
                booked=_one(database, _BOOKED, THRIFTY),
                was_held_back=THRIFTY in _work(database),
            )
            database.execute("DELETE FROM usage WHERE purpose = 'earlier'")
            clients.hurry(THRIFTY)
            _catch_up(database, set(TENANTS))
            seconds = {
                "under faults": calmed - began,
                "to catch up": recovered - calmed,
                "for the thrifty tenant, given a new budget": time.monotonic() - recovered,
            }
            calls = len(model.requests)
            yield Aftermath(
                deployment,
                database,
                clients,
                killed,
                calls,
                script.faults,
                spending,
                seconds,
                PATIENCE_SECONDS,
            )


def _write_and_kill(
    deployment: Deployment, clients: Clients, writes: list[Write], kills: int, random: Random
) -> Counter[str]:
    """The writes go in bursts, each with a kill somewhere in its middle."""
    victims = [part for _ in range(0, kills, len(Part)) for part in random.sample(list(Part), len(Part))]
    bounds = [len(writes) * number // (2 * kills) for number in range(2 * kills + 1)]
    bursts = (writes[start:end] for start, end in pairwise(bounds))
    with ThreadPoolExecutor(CLIENTS) as threads:
        for number, victim in enumerate(victims[:kills], 1):
            # The first burst gives the worker something to be in the middle of; the second does so for the API.
            list(threads.map(clients.write, next(bursts)))
            clients.hurry(random.choice(TENANTS))
            _wait_for_a_step(deployment)
            burst = next(bursts)
            replies = threads.map(clients.write, burst)
            for _ in range(random.randint(0, len(burst) // 2)):
                next(replies)
            deployment.kill(victim)
            typer.echo(f"Kill {number}: {victim}, with {len(clients.acknowledged):,} writes done", err=True)
            list(replies)
            time.sleep(random.uniform(0, _LONGEST_CALM_SECONDS))
    return Counter(victims[:kills])


def _wait_for_a_step(deployment: Deployment) -> None:
    """So that a kill finds learning under way, and not a worker that is still starting."""
    steps = "SELECT count(*) FROM witness.steps"
    deadline = time.monotonic() + _LEARNING_PATIENCE_SECONDS
    with deployment.database() as database:
        before = _one(database, steps)
        while _one(database, steps) == before and time.monotonic() < deadline:
            time.sleep(0.1)


def _catch_up(database: psycopg.Connection, tenants: set[str]) -> None:
    """Returns once they have no work left, or it has stopped shrinking. The checks then name what is left."""
    last, changed_at = None, time.monotonic()
    while left := {tenant: count for tenant, count in _work(database).items() if tenant in tenants}:
        if left != last:
            last, changed_at = left, time.monotonic()
        elif time.monotonic() - changed_at > PATIENCE_SECONDS:
            return
        time.sleep(1)


def _work(database: psycopg.Connection) -> dict[str, int]:
    return dict(database.execute(_WORK).fetchall())


def _one(database: psycopg.Connection, query: str, *values: object) -> int:
    ((value,),) = database.execute(query, values)
    return int(value or 0)
