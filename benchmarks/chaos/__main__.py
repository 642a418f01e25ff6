import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.chaos.checks import CHECKS
from benchmarks.chaos.run import chaos_run


def main(
    writes: Annotated[int, typer.Option(min=200, help="Episodes and memories.")] = 10_000,
    kills: Annotated[int, typer.Option(min=1, help="Shared evenly among the four processes.")] = 52,
    seed: int = 1,
    logs: Annotated[Path | None, typer.Option(help="A folder for the API's and the worker's logs.")] = None,
) -> None:
    """Write while processes are killed and the model misbehaves, then check what became of it."""
    with (
        tempfile.TemporaryDirectory() as discarded,
        chaos_run(writes, kills, seed, logs or Path(discarded)) as aftermath,
    ):
        typer.echo("\n".join(aftermath.figures()))
        problems = {promise: check(aftermath) for promise, check in CHECKS.items()}
    for promise, found in problems.items():
        typer.echo(f"{promise}: {f'FAILED {len(found)} times, as in {found[:5]}' if found else 'held'}")
    raise typer.Exit(int(any(problems.values())))


typer.run(main)
