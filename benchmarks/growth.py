"""How does recall slow down as one user's memories grow, and as users do?

The agent has the speed benchmark's 199 skills. The memories are not embedded one by one: they are built from
pairs of LoCoMo turns and written straight into Postgres (see `seeding`). Recalls go through HTTP.

    uv run python -m benchmarks.growth
    uv run python -m benchmarks.growth --size 2000 --size 20000 --users 0
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import cycle
from random import Random
from statistics import mean
from typing import Annotated
from unittest.mock import patch

import psutil
import typer

from afterwit.models import RecallRequest
from afterwit.retrieval import index, signals
from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.first_key import LOCAL_TENANT
from afterwit.runtime.services import open_services
from afterwit.runtime.stack import local_postgres
from afterwit.service.access import Caller
from afterwit.service.recall import recall
from benchmarks.datasets import locomo, metatool
from benchmarks.harness import Service, default_settings, running_service, wait_for_learning
from benchmarks.load import CLIENTS, percentile_ms, post_all
from benchmarks.routing import write_skills
from benchmarks.scores import Score, at_least, at_most, table
from benchmarks.seeding import Seeder
from benchmarks.workload import AGENT, RULES, WARM_UP, recall_body

SIZES = (2000, 20_000, 200_000)
USERS, QUERIES, TURNS = 10_000, 200, 3000
MAX_SLOWDOWNS: dict[float, int] = {10: 2, 100: 5}
"""By how many times the memories have grown."""
MIN_SHARE_OF_EXACT = 0.95
MEMORIES_EACH = 100
MAX_FIRST_TO_WARM = 3
MAX_RESIDENT_MB = 1000


def one_large_user(seeder: Seeder, sizes: list[int], questions: list[str]) -> Iterator[Score]:
    with _with_skills() as (service, database_url):
        medians = []
        for size in sizes:
            [user] = seeder.add_users(database_url, f"holder-of-{size}-", 1, size)
            first, loaded = _seconds_to_load(service, user, questions)
            latencies = post_all(
                service.client, "/v1/recall", (recall_body(q, user) for q in questions)
            ).latencies
            medians.append(percentile_ms(latencies[WARM_UP:], 50))
            yield Score(f"{size:,} memories: recall p50, ms", medians[-1])
            if bar := MAX_SLOWDOWNS.get(size / sizes[0]):
                yield Score(f"Times that at {sizes[0]:,}", medians[-1] / medians[0], bar=at_most(bar))
        yield Score("Its first recall, s", first)
        yield Score("Loaded after, s", loaded)
        yield Score("The API's memory, MB", _resident_mb(service), ",.0f")
        share = _share_of_exact_scan(service, user, size, questions)
        yield Score("Share of an exact scan's results", share, ".1%", at_least(MIN_SHARE_OF_EXACT))


def _seconds_to_load(service: Service, user: str, questions: list[str]) -> tuple[float, float]:
    """Until the first reply, and until the first that is not degraded."""
    started, answered = time.monotonic(), []
    for question in cycle(questions[:WARM_UP]):
        reply = service.client.post("/v1/recall", json=recall_body(question, user)).json()
        answered.append(time.monotonic() - started)
        if not reply["degraded"]:
            break
    return answered[0], answered[-1]


def _share_of_exact_scan(service: Service, user: str, size: int, questions: list[str]) -> float:
    """The same recall runs in this process, on the same rows, with no shelf too large to scan."""
    settings, shares = default_settings().model_copy(update={"home": service.home}), []
    with (
        patch.object(signals, "EXACT_SCAN_ROWS", size + 1),
        patch.object(index, "LOADED_WHILE_WAITING", size),
        open_services(settings) as local,
    ):
        for body in (recall_body(question, user) for question in questions):
            exact = recall(local.core, Caller(LOCAL_TENANT, "benchmark"), RecallRequest.model_validate(body))
            served = {each["id"] for each in service.client.post("/v1/recall", json=body).json()["memories"]}
            shares += [memory.id in served for memory in exact.memories]
    return mean(shares)


def many_small_users(seeder: Seeder, count: int, questions: list[str]) -> Iterator[Score]:
    with _with_skills() as (service, database_url):
        users = seeder.add_users(database_url, "user-", count, MEMORIES_EACH)
        Random(1).shuffle(users)
        # The timed users come last, when the others have filled the API's memory.
        timed, others = users[: len(questions)], users[len(questions) :]
        post_all(service.client, "/v1/recall", map(recall_body, cycle(questions), others), CLIENTS)
        # Each user asks twice in a row, and the second time asks what the next user will ask first.
        pairs = zip(timed, questions, questions[1:] + questions[:1], strict=False)
        bodies = (recall_body(question, user) for user, *asked in pairs for question in asked)
        latencies = post_all(service.client, "/v1/recall", bodies).latencies
        first, warm = percentile_ms(latencies[::2], 50), percentile_ms(latencies[1::2], 50)
        resident = _resident_mb(service)
    yield Score(f"{count:,} users of {MEMORIES_EACH} memories: first recall p50, ms", first)
    yield Score("Times a warm one", first / warm, bar=at_most(MAX_FIRST_TO_WARM))
    yield Score("The API's memory after a recall for each, MB", resident, ",.0f", at_most(MAX_RESIDENT_MB))


@contextmanager
def _with_skills() -> Iterator[tuple[Service, str]]:
    """A fresh service, and the URL of its database."""
    with running_service() as service, local_postgres(service.home, default_settings().cache) as database_url:
        write_skills(service.client, AGENT, metatool(Random(1)), RULES)
        wait_for_learning(service.client, AGENT)
        yield service, database_url


def _resident_mb(service: Service) -> float:
    return psutil.Process(service.api_pid).memory_info().rss / 1e6


def scores(
    sizes: Collection[int] = SIZES, users: int = USERS, queries: int = QUERIES, turns: int = TURNS
) -> Iterator[Score]:
    asked = sorted({question for conversation in locomo() for question, _ in conversation.questions})
    questions = Random(1).sample(asked, WARM_UP + queries)
    seeder = Seeder(load_embedder(default_settings()), turns)
    if sizes:
        yield from one_large_user(seeder, sorted(sizes), questions)
    if users:
        yield from many_small_users(seeder, users, questions)


def main(
    size: Annotated[
        list[int] | None, typer.Option(min=0, help="One user's memories; may be repeated. 0 skips.")
    ] = None,
    users: Annotated[int, typer.Option(min=0, help="How many small users. 0 skips.")] = USERS,
    queries: Annotated[int, typer.Option(min=2, max=500, help="Timed recalls for each figure.")] = QUERIES,
    turns: Annotated[int, typer.Option(min=2, help="The most turns to build memories from.")] = TURNS,
) -> None:
    """Time recall at 2,000, 20,000 and 200,000 memories, then among 10,000 users."""
    typer.echo(table(scores(set(size or SIZES) - {0}, users, queries, turns)))


if __name__ == "__main__":
    typer.run(main)
