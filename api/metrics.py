from prometheus_client import CollectorRegistry, Counter, Histogram

from afterwit.models import EpisodeIn, RecallResponse

# A label takes only values that we chose, so that callers cannot add series.
_FRAMEWORKS = frozenset(
    {"crewai", "generic", "import", "langchain", "langgraph", "mastra", "mcp", "microsoft-agent-framework"}
    | {"openclaw", "otel", "vercel-ai"}
)
_METHODS = frozenset({"DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"})
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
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

    def count_recall(self, response: RecallResponse) -> None:
        self._recalls.inc()
        self._skills.observe(len(response.skills))

    def count_episode(self, episode: EpisodeIn) -> None:
        self._episodes.labels(
            episode.outcome, episode.framework if episode.framework in _FRAMEWORKS else "other"
        ).inc()

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        self._requests.labels(route, method if method in _METHODS else "other", status).observe(seconds)
