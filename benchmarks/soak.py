"""Does the service hold half of its peak for half an hour, over 100 tenants, and learn as fast as it records?

The peak is what 16 clients get out of it in a minute, with learning running beside them. Memory is the resident set,
read every five seconds. The first third of the hold is warm-up, and the rest is cut into five periods. Memory is flat
if the highest of their medians is at most 10% above the lowest. It ends with status 1 if a bar is missed.

    uv run python -m benchmarks.soak
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import psutil
import psycopg
import typer

from afterwit.home import default_cache
from afterwit.runtime.stack import local_postgres
from benchmarks.harness import BOOTSTRAP_KEY, Service, new_tenant_key, running_service
from benchmarks.load import percentile_ms
from benchmarks.scores import at_least, at_most
from benchmarks.traffic import Tally, Traffic

SAMPLE_SECONDS = 5
PERIODS = 5
DRAIN_PATIENCE_SECONDS = 600
_WAITING = """
SELECT (SELECT count(*) FROM episodes WHERE stage IN ('recorded', 'harvested', 'reflected')),
       (SELECT count(*) FROM agents WHERE packs_asked > packs_answered)
"""


@dataclass(frozen=True)
class Sample:
    megabytes: dict[str, float]
    backlog: int


@dataclass(frozen=True)
class Gauges:
    database: psycopg.Connection
    processes: dict[str, psutil.Process]
    """Reading one that has died raises, so a restart cannot pass for flat memory."""

    def sample(self) -> Sample:
        megabytes = {name: each.memory_info().rss / 1e6 for name, each in self.processes.items()}
        return Sample(megabytes, self._waiting()[0])

    def seconds_to_drain(self) -> float:
        """Until no run waits and every agent's pack is decided. Nothing hurries it."""
        started = time.monotonic()
        while any(self._waiting()):
            if time.monotonic() - started > DRAIN_PATIENCE_SECONDS:
                raise TimeoutError(f"{self._waiting()[0]} runs wait after {DRAIN_PATIENCE_SECONDS} s.")
            time.sleep(0.5)
        return time.monotonic() - started

    def set_aside(self) -> int:
        return len(self.database.execute("SELECT FROM episodes WHERE stage = 'set_aside'").fetchall())

    def _waiting(self) -> tuple[int, int]:
        ((runs, packs),) = self.database.execute(_WAITING)
        return runs, packs


@contextmanager
def gauges_of(service: Service) -> Iterator[Gauges]:
    api = psutil.Process(service.api_pid)
    (worker,) = (each for each in api.children() if "afterwit.runtime.worker" in each.cmdline())
    with (
        local_postgres(service.home, default_cache()) as url,
        psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as database,
    ):
        yield Gauges(database, {"API": api, "worker": worker})


def hold(traffic: Traffic, gauges: Gauges, rate: float, seconds: float) -> tuple[Tally, list[Sample]]:
    samples = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(traffic.steady, rate, seconds)
        while not wait([running], SAMPLE_SECONDS).done:
            samples.append(gauges.sample())
            if len(samples) % (60 // SAMPLE_SECONDS) == 0:
                typer.echo(f"Minute {len(samples) * SAMPLE_SECONDS // 60}: {samples[-1]}", err=True)
    return running.result(), samples


def medians_after_warm_up(series: list[float]) -> list[float]:
    return [float(np.median(period)) for period in np.array_split(series[len(series) // 3 :], PERIODS)]


def figures(held: Tally, rate: float, samples: list[Sample], drain: float, set_aside: int) -> Iterator[str]:
    reached = held.turns / held.seconds / rate
    yield f"Held: {_rates(held)}, {reached:.2f} of the aim ({at_least(0.99).verdict(reached)})"
    yield f"Errors: {held.errors.total()} in {held.requests:,} requests ({at_most(0).verdict(held.errors.total())})"
    yield from (f"  {times} times: {error}" for error, times in held.errors.most_common(5))
    yield f"Runs set aside: {set_aside} ({at_most(0).verdict(set_aside)})"
    for operation, latencies in held.latencies.items():
        p50, p95, p99 = (percentile_ms(latencies, percent) for percent in (50, 95, 99))
        yield f"Latency of {operation}, p50 / p95 / p99: {p50:.0f} / {p95:.0f} / {p99:.0f} ms"
    for name in samples[0].megabytes:
        medians = medians_after_warm_up([each.megabytes[name] for each in samples])
        spread = 100 * (max(medians) / min(medians) - 1)
        yield f"Memory of the {name}, MB: {_listed(medians)}; a spread of {spread:.1f}% ({at_most(10).verdict(spread)})"
    yield f"Runs waiting: {_listed(medians_after_warm_up([each.backlog for each in samples]))}"
    yield f"Drained {drain:.0f} s after the end ({at_most(60).verdict(drain)})"


def _rates(tally: Tally) -> str:
    return (
        f"{tally.turns / tally.seconds:.0f} turns and {tally.requests / tally.seconds:.0f} requests a second"
    )


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:.0f}" for value in values)


def main(
    minutes: Annotated[float, typer.Option(min=1, help="How long to hold half of the peak.")] = 30,
    tenants: Annotated[int, typer.Option(min=1)] = 100,
    peak_seconds: Annotated[float, typer.Option(min=1, help="How long to measure the peak.")] = 60,
) -> None:
    """Measure the peak of mixed traffic, then hold half of it."""
    with running_service(AFTERWIT_BOOTSTRAP_ADMIN_KEY=BOOTSTRAP_KEY) as service:
        url = service.client.base_url
        traffic = Traffic(url, [new_tenant_key(str(url), f"tenant-{number}") for number in range(tenants)])
        with gauges_of(service) as gauges:
            peak = traffic.flat_out(peak_seconds)
            typer.echo(f"Peak: {_rates(peak)}, with {peak.errors.total()} errors")
            typer.echo(f"The peak's backlog drained in {gauges.seconds_to_drain():.0f} s")
            rate = peak.turns / peak.seconds / 2
            held, samples = hold(traffic, gauges, rate, 60 * minutes)
            report = "\n".join(figures(held, rate, samples, gauges.seconds_to_drain(), gauges.set_aside()))
    typer.echo(report)
    raise typer.Exit(int("missed" in report))


if __name__ == "__main__":
    typer.run(main)
