"""Does a cycle cost what its slice does, however long the history? Does a live run wait behind a backfill?

The long history is the short one copied in SQL: its episodes, labelled recalls and evidence, under new ids.

    uv run python -m benchmarks.cycles
"""

import time
from itertools import count
from random import Random
from statistics import median

import httpx
import psutil
import psycopg
import typer

from afterwit.home import default_cache
from afterwit.runtime.stack import local_postgres
from afterwit.workflows.progress import Debounce
from benchmarks.datasets import RoutingSet, banking77
from benchmarks.harness import running_service, wait_for_learning
from benchmarks.routing import RUNS, RUNS_IN_A_ROUND, attempt, recall, train, write_skills

AGENT = "cycles"
_FRESH_IDS = {"episodes": ("id",), "recalls": ("id", "episode_id"), "evidence": ("episode_id",)}


def cycle_seconds(client: httpx.Client, data: RoutingSet, rounds: range) -> float:
    seconds = []
    for start in (RUNS + RUNS_IN_A_ROUND * number for number in rounds):
        runs = [
            attempt(client, AGENT, *each, flipped=False)
            for each in data.training[start : start + RUNS_IN_A_ROUND]
        ]
        client.post("/v1/episodes:batch", json=runs)
        started = time.monotonic()
        wait_for_learning(client, AGENT)
        seconds.append(time.monotonic() - started)
    return median(seconds)


def copy_history(database: psycopg.Connection, copies: int) -> None:
    for table, keys in _FRESH_IDS.items():
        columns = [
            column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description or ()
        ]
        values = ", ".join(f"{name} || '-' || copy" if name in keys else name for name in columns)
        database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table}, generate_series(1, {copies}) copy"
        )
    database.execute("ANALYZE")


def live_delay(client: httpx.Client, data: RoutingSet, backlog: int) -> tuple[float, int]:
    """Seconds from the end of a live failure's debounce until its rule is recalled, and the backlog left then."""
    scope, numbers = {"agent_id": "backlog"}, count()
    client.patch("/v1/agents/backlog/settings", json={"paused": True})
    for _ in range(backlog // 1000):
        tasks = ((next(numbers), query) for query, _ in data.training[:1000])
        runs = [
            {
                "scope": scope,
                "task": task,
                "verification": {"passed": bool(n % 5), "details": f"Reply {n} must cite a source"},
            }
            for n, task in tasks
        ]
        client.post("/v1/episodes:batch", params={"lane": "backfill"}, json=runs)
    client.patch("/v1/agents/backlog/settings", json={"paused": False})
    while not client.get("/v1/agents/backlog/runtime").json()["learned"]:
        time.sleep(0.5)
    failure = {"passed": False, "details": "Deploys must start with a canary"}
    client.post(
        "/v1/episodes", json={"scope": scope, "task": "Deploy the billing service", "verification": failure}
    )
    started = time.monotonic()
    while "canary" not in recall(client, "backlog", "Deploy the search service")["instructions"]:
        time.sleep(0.1)
    delay = time.monotonic() - started - Debounce().quiet.total_seconds()
    return delay, client.get("/v1/agents/backlog/runtime").json()["pending"]["backfill"]


def main(history: int = 100_000, backlog: int = 50_000) -> None:
    """Measure a cycle of 250 runs on a short and a long history, then a live run's wait behind a backfill."""
    data = banking77(Random(1))
    with running_service() as service:
        client = service.client
        write_skills(client, AGENT, data)
        train(client, AGENT, data, Random(1))
        short = cycle_seconds(client, data, range(3))
        with (
            local_postgres(service.home, default_cache()) as url,
            psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as database,
        ):
            copy_history(database, history // (RUNS + 3 * RUNS_IN_A_ROUND))
        long = cycle_seconds(client, data, range(3, 6))
        api = psutil.Process(service.api_pid)
        megabytes = sum(each.memory_full_info().pss for each in (api, *api.children(recursive=True))) / 1e6
        typer.echo(
            f"A cycle: {short:.1f} s on {RUNS:,} runs, {long:.1f} s on {history:,}; {megabytes:.0f} MB in all"
        )
        delay, left = live_delay(client, data, backlog)
        typer.echo(
            f"A live failure was learned {delay:.1f} s after its debounce, with {left:,} runs in backfill"
        )


if __name__ == "__main__":
    typer.run(main)
