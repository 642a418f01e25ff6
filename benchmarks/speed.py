"""How fast are recall and record, beside Myelinate, Mem0 and Hindsight on the same machine?

One agent has 199 skills of 5 rules, and one user has 2,000 memories. No system sees a query twice. Latency is from
one client and throughput from 16. The systems run one at a time, and the slow ones get fewer requests.
Mem0 and Hindsight have no skills, so they hold the memories only. The first run installs the peers.

    uv run python -m benchmarks.speed
    uv run python -m benchmarks.speed --only afterwit --only mem0
"""

import time
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from itertools import islice
from typing import Annotated, NamedTuple

import httpx
import typer

from benchmarks.harness import fresh_service, wait_for_learning
from benchmarks.load import percentile_ms, post_all
from benchmarks.peers import hindsight, mem0, myelinate
from benchmarks.routing import attempt, write_skills
from benchmarks.workload import (
    AGENT,
    LEARNING_P95,
    RECALL_P50,
    RECALL_P95,
    RECALL_RATE,
    RECORD_P50,
    RECORD_RATE,
    RULES,
    SCOPE,
    Figures,
    Workload,
    at_least,
    at_most,
    check_loaded,
    recall_body,
)

BATCH = 1000
RECALLS_BETWEEN_POLLS = 20


class System(StrEnum):
    afterwit = "afterwit"
    myelinate = "myelinate"
    mem0 = "mem0"
    hindsight = "hindsight"


class Bar(NamedTuple):
    figure: str
    peer: System
    times_better: float


BARS = (
    Bar(RECALL_P50, System.mem0, 4),
    Bar(RECALL_P50, System.myelinate, 30),
    Bar(RECALL_RATE, System.hindsight, 7),
    Bar(RECORD_P50, System.myelinate, 3),
    Bar(RECORD_RATE, System.myelinate, 4),
)
MAX_SLOWDOWN_WHILE_LEARNING = 3


def measure_afterwit(workload: Workload) -> Figures:
    recalls = map(recall_body, workload.queries)
    with fresh_service() as client:
        write_skills(client, AGENT, workload.skills, RULES)
        _remember(client, workload)
        wait_for_learning(client, AGENT)
        figures = workload.time_recalls(client, "/v1/recall", recalls, alone=500, together=2000)
        figures[LEARNING_P95] = percentile_ms(_recalls_while_learning(client, workload, recalls), 95)
        return figures | workload.time_records(client, alone=500, together=3000)


def _remember(client: httpx.Client, workload: Workload) -> None:
    memories = [
        {"scope": SCOPE, "content": turn.text, "valid_from": turn.said_at.isoformat()}
        for turn in workload.memories
    ]
    ids = set()
    for start in range(0, len(memories), BATCH):
        ids |= set(
            client.post("/v1/memories:batch", json=memories[start : start + BATCH]).json()["memory_ids"]
        )
    check_loaded("memories", len(ids), len(memories))


def _recalls_while_learning(
    client: httpx.Client, workload: Workload, recalls: Iterator[object]
) -> list[float]:
    """From the start of a cycle over labelled runs until its pack is decided, or the queries run out."""
    runs = [attempt(client, AGENT, *each, flipped=False) for each in workload.skills.training]
    client.post("/v1/episodes:batch", json=runs)
    client.post(f"/v1/agents/{AGENT}/reflect")
    latencies = []
    while bodies := list(islice(recalls, RECALLS_BETWEEN_POLLS)):
        latencies += post_all(client, "/v1/recall", bodies).latencies
        if client.get(f"/v1/agents/{AGENT}/runtime").json()["mode"] == "caught_up":
            break
    wait_for_learning(client, AGENT)
    return latencies


def _verdicts(results: dict[System, Figures]) -> Iterator[str]:
    ours = results[System.afterwit]
    for figure, peer, bar in BARS:
        if peer not in results:
            yield f"{figure}: {peer} was not measured"
            continue
        ratio = ours[figure] / results[peer][figure]
        better = ratio if figure in (RECALL_RATE, RECORD_RATE) else 1 / ratio
        yield f"{figure}: {better:.1f} times as good as {peer} {at_least(better, bar)}"
    slowdown, bar = ours[LEARNING_P95] / ours[RECALL_P95], MAX_SLOWDOWN_WHILE_LEARNING
    yield f"{LEARNING_P95}: {slowdown:.1f} times that at rest {at_most(slowdown, bar)}"


def main(
    only: Annotated[list[System] | None, typer.Option(help="Run this system; may be repeated.")] = None,
    skills: Annotated[int, typer.Option(min=1, max=199)] = 199,
    memories: Annotated[int, typer.Option(min=1)] = 2000,
    scale: Annotated[float, typer.Option(min=0.01, max=2, help="Multiplies the numbers of requests.")] = 1,
    python: Annotated[
        str, typer.Option(help="Myelinate's Python: a path, or versions for uv to find.")
    ] = ">=3.12",
) -> None:
    """Time each system, then compare Afterwit with the others."""
    workload = Workload.of(skills, memories, scale)
    measures: dict[System, Callable[[Workload], Figures]] = {
        System.afterwit: measure_afterwit,
        System.myelinate: partial(myelinate.measure, python=python),
        System.mem0: mem0.measure,
        System.hindsight: hindsight.measure,
    }
    systems, results = dict.fromkeys(only or System), {}
    for system in systems:
        started = time.monotonic()
        try:
            results[system] = measures[system](workload)
        except Exception as error:  # Whatever stops one system, the others' figures still stand.
            typer.echo(f"{system} could not be measured. {type(error).__name__}: {error}")
            continue
        typer.echo(f"{system} (took {time.monotonic() - started:.0f} s)")
        for figure, value in results[system].items():
            typer.echo(f"  {figure:<30}{value:>8.1f}")
    if System.afterwit in results:
        typer.echo("\n".join(["", *_verdicts(results)]))
    if len(results) < len(systems):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
