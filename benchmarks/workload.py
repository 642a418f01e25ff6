"""What the speed benchmark gives every system, and how it times them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from random import Random

import httpx

from benchmarks.datasets import RoutingSet, Turn, locomo, metatool
from benchmarks.load import CLIENTS, percentile_ms, post_all

AGENT, USER = "assistant", "reader"
SCOPE = {"agent_id": AGENT, "user_id": USER}
RULES = 5
WARM_UP = 5
LEARNING_RUNS = 500

RECALL_P50, RECALL_P95, RECALL_RATE = "Recall p50, ms", "Recall p95, ms", "Recalls a second"
RECORD_P50, RECORD_RATE = "Record p50, ms", "Records a second"
LEARNING_P95 = "Recall p95 while learning, ms"

Figures = dict[str, float]


@dataclass(frozen=True)
class Workload:
    skills: RoutingSet
    """Its training queries are for the runs to learn from, and are not among `queries`."""
    memories: list[Turn]
    queries: list[str]
    """LoCoMo's questions and MetaTool's queries, shuffled together. Each system starts from the first."""
    scale: float

    @classmethod
    def of(cls, skills: int, memories: int, scale: float) -> "Workload":
        random = Random(1)
        tools, conversations = metatool(random), locomo()
        descriptions = dict(islice(tools.descriptions.items(), skills))
        runs = [run for run in tools.training if run[1] in descriptions][: round(LEARNING_RUNS * scale)]
        questions = {question for each in conversations for question, _ in each.questions}
        queries = sorted(questions | {query for query, _ in set(tools.training) - set(runs)})
        random.shuffle(queries)
        turns = {turn.text: turn for each in conversations for turn in each.turns}
        if memories > len(turns):
            raise ValueError(f"LoCoMo has only {len(turns)} distinct turns.")
        described = replace(tools, descriptions=descriptions, training=runs)
        return cls(described, list(turns.values())[:memories], queries, scale)

    def scaled(self, requests: int) -> int:
        return max(2, round(requests * self.scale))

    def episodes(self) -> Iterator[object]:
        """Runs of about 1 KB, no two alike."""
        random = Random(1)
        for number in count():
            task = random.choice(self.queries)
            answer = " ".join(turn.text for turn in random.choices(self.memories, k=12))[:600]
            yield {
                "scope": SCOPE,
                "idempotency_key": f"run-{number}",
                "task": task,
                "messages": [{"role": "user", "content": task}, {"role": "assistant", "content": answer}],
                "outcome": "success",
            }

    def time_recalls(
        self, server: httpx.Client, path: str, bodies: Iterator[object], *, alone: int, together: int
    ) -> Figures:
        latencies, rate = self._time(server, path, bodies, alone, together)
        return recall_latencies(latencies) | {RECALL_RATE: rate}

    def time_records(self, server: httpx.Client, *, alone: int, together: int) -> Figures:
        latencies, rate = self._time(server, "/v1/episodes", self.episodes(), alone, together)
        return {RECORD_P50: percentile_ms(latencies, 50), RECORD_RATE: rate}

    def _time(
        self, server: httpx.Client, path: str, bodies: Iterator[object], alone: int, together: int
    ) -> tuple[list[float], float]:
        latencies = post_all(server, path, islice(bodies, WARM_UP + self.scaled(alone))).latencies[WARM_UP:]
        post_all(server, path, islice(bodies, CLIENTS), CLIENTS)  # Fills the server's pool of connections.
        return latencies, post_all(server, path, islice(bodies, self.scaled(together)), CLIENTS).per_second


def recall_latencies(latencies: list[float]) -> Figures:
    return {RECALL_P50: percentile_ms(latencies, 50), RECALL_P95: percentile_ms(latencies, 95)}


def recall_body(query: str, user_id: str = USER) -> object:
    return {"scope": {"agent_id": AGENT, "user_id": user_id}, "query": query}


def check_loaded(what: str, held: int, given: int) -> None:
    """A system that holds less than the others would look faster than it is."""
    if held != given:
        raise RuntimeError(f"It holds {held} of the {given} {what} that it was given.")
