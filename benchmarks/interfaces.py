"""How long does each route, command and client take, on a small deployment and on a large one?

`interface_calls` has the rows. Learning is paused while they are timed.

    uv run python -m benchmarks.interfaces
    uv run python -m benchmarks.interfaces --commands 0
"""

import asyncio
import json
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Annotated

import httpx
import psycopg
import typer

from afterwit import GatewayClient, SyncClient
from afterwit.home import KEY_FILE
from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.stack import local_postgres
from benchmarks.cycles import copy_history
from benchmarks.datasets import locomo, metatool
from benchmarks.harness import Service, default_settings, running_service, wait_for_learning
from benchmarks.interface_calls import BATCH, COMMANDS, METHODS, ROUTES, Call, Known
from benchmarks.routing import attempt, write_skills
from benchmarks.seeding import Seeder
from benchmarks.workload import AGENT, RULES, recall_body

LIVED_RUNS = 100
"""The rest of the history is copies of these."""
TURNS = 300
NOTES, SECTIONS = 20, 5
CLIENT_PASSES = 30


@dataclass(frozen=True)
class Size:
    skills: int
    memories: int
    episodes: int


SIZES = (Size(199, 2000, 2000), Size(2000, 20_000, 100_000))


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name].append(time.perf_counter() - started)

    def median_ms(self, name: str) -> float:
        return 1000 * median(self.seconds[name])


def fill(service: Service, size: Size, seeder: Seeder) -> Known:
    client, data = service.client, metatool(Random(1))
    described = enumerate(islice(cycle(data.descriptions.items()), size.skills))
    skills = {name if n < len(data.descriptions) else f"{name}-{n}": text for n, (name, text) in described}
    client.patch(f"/v1/agents/{AGENT}/settings", json={"paused": True})
    write_skills(client, AGENT, replace(data, descriptions=skills), RULES)
    runs = [
        attempt(client, AGENT, *each, flipped=False) | {"session_id": "chat"}
        for each in data.training[:LIVED_RUNS]
    ]
    episode_ids = client.post("/v1/episodes:batch", json=runs).json()["episode_ids"]
    client.patch(f"/v1/agents/{AGENT}/settings", json={"paused": False})
    wait_for_learning(client, AGENT)
    client.patch(f"/v1/agents/{AGENT}/settings", json={"paused": True})
    with (
        local_postgres(service.home, default_settings().cache) as url,
        psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as database,
    ):
        copy_history(database, size.episodes // LIVED_RUNS - 1)
        database.execute("VACUUM")  # Postgres would otherwise do it while calls are being timed.
        [user_id] = seeder.add_users(url, "user-", 1, size.memories)
    client.post("/v1/recall", json=recall_body("Load the index", user_id))  # `growth` times a first recall.
    page = client.get("/v1/skills", params={"agent_id": AGENT}).json()
    return {
        "agent_id": AGENT,
        "user_id": user_id,
        "session_id": "chat",
        "episode_id": episode_ids[0],
        "skill_id": max(page, key=lambda skill: skill["uses"])["id"],
        "pack_id": client.get(f"/v1/agents/{AGENT}/packs/active").json()["pack_id"],
        "pack": client.get(f"/v1/agents/{AGENT}/packs/active/files").json(),
    }


def time_routes(client: httpx.Client, known: Known, passes: int, watch: Stopwatch) -> None:
    for known["n"] in range(passes):
        for call in ROUTES:
            request = _request(client, call, known)
            with watch.timing(call.line):
                reply = client.send(request)
            if call.gives:
                known[call.gives] = reply.json()["id"]


def time_commands(home: Path, known: Known, passes: int, watch: Stopwatch) -> None:
    program = str(Path(sys.executable).with_name("afterwit"))
    for known["n"] in range(passes):
        _write_inputs(home, known["n"])
        for call in COMMANDS:
            arguments = [program, *shlex.split(call.line.format(**known))]
            with watch.timing(f"afterwit {call.line}"):
                done = subprocess.run(
                    arguments, env={"AFTERWIT_HOME": str(home)}, cwd=home, capture_output=True, text=True
                )
            if done.returncode:
                raise RuntimeError(f"`afterwit {call.line}` failed: {done.stderr}")
            if call.gives:
                known[call.gives] = json.loads(done.stdout)["id"]


async def time_clients(service: Service, known: Known, watch: Stopwatch) -> None:
    """The three take turns, so that a change in the machine's load falls on all of them."""
    plain = service.client
    address = str(plain.base_url), (service.home / KEY_FILE).read_text()
    async with GatewayClient(*address) as gateway:
        with SyncClient(GatewayClient(*address)) as blocking:
            for method, model, call in METHODS * CLIENT_PASSES:
                request = model.model_validate(call.body(known))
                with watch.timing(f"{method}, plain HTTP"):
                    plain.send(_request(plain, call, known))
                with watch.timing(f"{method}, GatewayClient"):
                    await getattr(gateway, method)(request)
                with watch.timing(f"{method}, SyncClient"):
                    getattr(blocking, method)(request)


def _request(client: httpx.Client, call: Call, known: Known) -> httpx.Request:
    method, path = call.line.format(**known).split()
    return client.build_request(method, path, json=call.body(known))


def _write_inputs(home: Path, number: int) -> None:
    """For `import` and `init`. Each pass has other texts, so that nothing is stored already."""
    turns = iter(Random(number).sample([turn.text for turn in locomo()[0].turns], BATCH + NOTES * SECTIONS))
    runs = (json.dumps({"task": next(turns), "outcome": "success"}) for _ in range(BATCH))
    (home / "runs.jsonl").write_text("\n".join(runs))
    (home / "notes").mkdir(exist_ok=True)
    for note in range(NOTES):
        sections = (f"# Part {part}\n\n{next(turns)}\n" for part in range(SECTIONS))
        (home / "notes" / f"note-{note}.md").write_text("\n".join(sections), encoding="utf-8")


def main(
    routes: Annotated[int, typer.Option(min=0, help="Passes over the routes.")] = 3,
    commands: Annotated[int, typer.Option(min=0, help="Passes over the commands.")] = 1,
) -> None:
    """Print the median milliseconds of each call at both sizes."""
    seeder = Seeder(load_embedder(default_settings()), TURNS)
    small, large = Stopwatch(), Stopwatch()
    for size, watch in zip(SIZES, (small, large), strict=True):
        with running_service() as service:
            known = fill(service, size, seeder)
            time_routes(service.client, known, routes, watch)
            asyncio.run(time_clients(service, known, watch))
            time_commands(service.home, known, commands, watch)
    typer.echo("   small    large  ratio")
    for name in small.seconds:
        before, after = small.median_ms(name), large.median_ms(name)
        typer.echo(f"{before:8.1f} {after:8.1f} {after / before:6.1f}  {name}")


if __name__ == "__main__":
    typer.run(main)
