"""Commands that run the service. They import it late, so that the other commands start quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from afterwit.runtime.cli.output import fail
from afterwit.runtime.errors import StartupError


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8080,
) -> None:
    """Run the API and a worker, with a local Postgres and Temporal unless others are set."""
    from afterwit.runtime.serve import serve

    with reporting_startup_errors():
        serve(host, port)


def worker(
    check: Annotated[
        bool, typer.Option("--check", help="Run none; succeed if a worker on this host is polling Temporal.")
    ] = False,
) -> None:
    """Run only a worker, which does the learning."""
    with reporting_startup_errors():
        if check:
            from afterwit.runtime.doctor.temporal import require_worker_here

            require_worker_here()
        else:
            from afterwit.runtime.worker import run_worker

            run_worker()


def demo() -> None:
    """Watch a sample agent get better from its own runs. It is scripted unless a language model is set."""
    from afterwit.runtime.demo import run_demo

    with reporting_startup_errors():
        run_demo()


@contextmanager
def reporting_startup_errors() -> Iterator[None]:
    try:
        yield
    except StartupError as error:
        fail(str(error))
