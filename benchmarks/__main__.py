"""Measures Afterwit against its targets, beside its peers, and rewrites the figures in docs/benchmarks.md.

make benchmarks
uv run python -m benchmarks memory speed --without hindsight
"""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Annotated

import typer

from benchmarks import growth, quality, speed
from benchmarks.page import publish
from benchmarks.peers import Peer
from benchmarks.scores import Score, table


class Benchmark(StrEnum):
    learning = "learning"
    model_calls = "model_calls"
    routing = "routing"
    memory = "memory"
    speed = "speed"
    growth = "growth"


def main(
    benchmarks: Annotated[list[Benchmark] | None, typer.Argument(help="Only these.")] = None,
    without: Annotated[list[Peer] | None, typer.Option(help="Leave this peer out; may be repeated.")] = None,
) -> None:
    """Rerun the benchmarks that have targets. The first run installs the peers."""
    peers = set(Peer) - set(without or ())
    measures: dict[Benchmark, Callable[[], Iterator[Score]]] = {
        Benchmark.learning: lambda: quality.learning_scores(peers),
        Benchmark.model_calls: quality.model_call_scores,
        Benchmark.routing: lambda: quality.routing_scores(peers),
        Benchmark.memory: lambda: quality.memory_scores(peers),
        Benchmark.speed: lambda: speed.scores(peers),
        Benchmark.growth: growth.scores,
    }
    for benchmark in benchmarks or Benchmark:
        typer.echo(f"\n## {benchmark}\n")
        scores = list(measures[benchmark]())
        typer.echo(table(scores))
        publish(benchmark, scores)


if __name__ == "__main__":
    typer.run(main)
