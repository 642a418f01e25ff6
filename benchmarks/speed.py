"""How fast are recall and record, beside Myelinate, Mem0 and Hindsight on the same machine?

One agent has 199 skills of 5 rules, and one user has 2,000 memories. No system sees a query twice. Latency is from
one client and throughput from 16. The systems run one at a time, and the slow ones get fewer requests.
Each figure is the median of three rounds, since a noisy minute can double one system's times.
Mem0 and Hindsight have no skills, so they hold the memories only. The first run installs the peers.

    uv run python -m benchmarks.speed
    uv run python -m benchmarks.speed --peer mem0
"""

import math
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import Annotated

import httpx
import numpy as np
import typer

from benchmarks.harness import fresh_service, wait_for_learning
from benchmarks.load import percentile_ms, post_all
from benchmarks.peers import Peer, hindsight, measured, mem0, myelinate
from benchmarks.routing import attempt, write_skills
from benchmarks.scores import Score, at_least, at_most, table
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
    check_loaded,
    recall_body,
)

SKILLS, MEMORIES = 199, 2000
ROUNDS = 3
BATCH = 1000
RECALLS_BETWEEN_POLLS = 20
# By how many times Afterwit must be better.
BARS = (
    (RECALL_P50, Peer.mem0, 4),
    (RECALL_P50, Peer.myelinate, 30),
    (RECALL_RATE, Peer.hindsight, 7),
    (RECORD_P50, Peer.myelinate, 3),
    (RECORD_RATE, Peer.myelinate, 4),
)
MAX_SLOWDOWN_WHILE_LEARNING = 3
MEASURES = {Peer.mem0: mem0.measure, Peer.hindsight: hindsight.measure, Peer.myelinate: myelinate.measure}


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


def _medians(runs: list[Figures]) -> Figures:
    """A peer that failed in any round has no figure."""
    return {figure: float(np.median([run.get(figure, math.nan) for run in runs])) for figure in runs[0]}


def scores(
    peers: Collection[Peer], workload: Workload | None = None, rounds: int = ROUNDS
) -> Iterator[Score]:
    workload = workload or Workload.of(SKILLS, MEMORIES, scale=1)
    our_runs, their_runs = [], {peer: list[Figures]() for peer in MEASURES if peer in peers}
    for _ in range(rounds):
        our_runs.append(measure_afterwit(workload))
        for peer, runs in their_runs.items():
            runs.append(measured(peer, partial(MEASURES[peer], workload), {RECALL_P50: math.nan}))
    ours, theirs = _medians(our_runs), {peer: _medians(runs) for peer, runs in their_runs.items()}
    for figure in RECALL_P50, RECALL_P95, RECALL_RATE, RECORD_P50, RECORD_RATE:
        others = {peer.title(): figures[figure] for peer, figures in theirs.items() if figure in figures}
        yield Score(figure, ours[figure], peers=others)
    for figure, peer, bar in BARS:
        if peer in theirs:
            ratio = ours[figure] / theirs[peer].get(figure, math.nan)
            better = ratio if figure in (RECALL_RATE, RECORD_RATE) else 1 / ratio
            name = f"{figure.removesuffix(', ms')}: times as good as {peer.title()}"
            yield Score(name, better, bar=at_least(bar))
    slowdown = ours[LEARNING_P95] / ours[RECALL_P95]
    yield Score(
        "Recall p95 while learning: times that at rest", slowdown, bar=at_most(MAX_SLOWDOWN_WHILE_LEARNING)
    )


def main(
    peer: Annotated[list[Peer] | None, typer.Option(help="Run this peer too; may be repeated.")] = None,
    skills: Annotated[int, typer.Option(min=1, max=SKILLS)] = SKILLS,
    memories: Annotated[int, typer.Option(min=1)] = MEMORIES,
    scale: Annotated[float, typer.Option(min=0.01, max=2, help="Multiplies the numbers of requests.")] = 1,
    rounds: Annotated[int, typer.Option(min=1)] = ROUNDS,
) -> None:
    """Time Afterwit, and compare it with the peers named."""
    typer.echo(table(scores(peer or (), Workload.of(skills, memories, scale), rounds)))


if __name__ == "__main__":
    typer.run(main)
