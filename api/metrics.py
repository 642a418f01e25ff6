"""Prometheus metrics. They are served without a key, so no label names a tenant, an agent or a user."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from afterwit.models import EpisodeIn, RecallResponse
from afterwit.store.vitals import Vitals

# A label takes only values that we chose, so that callers cannot add series.
_FRAMEWORKS = frozenset(
    {"crewai", "generic", "import", "langchain", "langgraph", "mastra", "mcp", "microsoft-agent-framework"}
    | {"claude-code", "openclaw", "otel", "typescript", "vercel-ai"}
)
_METHODS = frozenset({"DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"})
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_VITALS_FRESH_SECONDS = 2


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._vitals: Vitals | None = None
        self._vitals_read_at = -math.inf
        self._reading = asyncio.Lock()
        ProcessCollector(registry=registry)
        registry.register(self)
        self._recalls = Counter("afterwit_recalls", "Recalls answered", registry=registry)
        self._skills = Histogram(
            "afterwit_recall_skills",
            "Skills served by a recall",
            buckets=(0, 1, 2, 3, 5, 10),
            registry=registry,
        )
        self._episodes = Counter(
            "afterwit_episodes", "Runs recorded", ("outcome", "framework"), registry=registry
        )
        self._requests = Histogram(
            "afterwit_http_seconds",
            "Time to answer",
            ("route", "method", "status"),
            buckets=_SECONDS,
            registry=registry,
        )

    async def exposition(self, read_vitals: Callable[[], Awaitable[Vitals | None]]) -> bytes:
        """However often it is asked for, Postgres does one reading at a time."""
        async with self._reading:
            if time.monotonic() - self._vitals_read_at > _VITALS_FRESH_SECONDS:
                self._vitals = await read_vitals()
                self._vitals_read_at = time.monotonic()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("afterwit_postgres_up", "Whether Postgres answered", self._vitals is not None)
        if (vitals := self._vitals) is None:
            return
        yield _gauge("backlog", "Work that waits", "queue", vitals.backlog)
        yield _gauge("learning_lag_seconds", "The oldest waiting run's wait", "queue", vitals.lag_seconds)
        yield GaugeMetricFamily(
            "afterwit_retention_lag_seconds", "How long the oldest text is overdue", vitals.overdue_seconds
        )
        yield _gauge("failures", "What needs an operator", "kind", vitals.failures)
        for amount in ("calls", "input_tokens", "output_tokens"):
            spent = {each.purpose: getattr(each, amount) for each in vitals.spent_today}
            yield _gauge(f"model_{amount}_today", "Spent in this UTC day", "purpose", spent)

    def count_recall(self, response: RecallResponse) -> None:
        self._recalls.inc()
        self._skills.observe(len(response.skills))

    def count_episode(self, episode: EpisodeIn) -> None:
        self._episodes.labels(
            episode.outcome, episode.framework if episode.framework in _FRAMEWORKS else "other"
        ).inc()

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        self._requests.labels(route, method if method in _METHODS else "other", status).observe(seconds)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"afterwit_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
