"""Myelinate, which takes the same requests as Afterwit. It is fastest by words only, and best with embeddings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import psycopg
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from benchmarks.datasets import Turn
from benchmarks.harness import POLL_SECONDS
from benchmarks.load import post_all
from benchmarks.peers.embeddings import MODEL, embeddings_server
from benchmarks.peers.sandbox import installed, sandbox
from benchmarks.routing import write_skills
from benchmarks.workload import AGENT, RULES, SCOPE, USER, Figures, Workload, check_loaded, recall_body

SETTINGS = {
    "MYELINATE_ENV": "dev",
    "MYELINATE_LLM_PROVIDER": "none",
    "MYELINATE_HOLDOUT_RATE": "0",
    "MYELINATE_RATE_LIMIT_PER_MINUTE": "1000000",
    "MYELINATE_IP_RATE_LIMIT_PER_MINUTE": "1000000",
}
_DUE_JOBS = "SELECT FROM jobs WHERE status = 'running' OR status = 'pending' AND run_after <= now()"


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    database: psycopg.Connection

    def wait_for_learning(self, client: httpx.Client, agent_id: str) -> None:
        """No route tells when it has finished, but its queue does."""
        client.post(f"/v1/agents/{agent_id}/reflect")
        poll = Retrying(
            retry=retry_if_result(bool), wait=wait_fixed(POLL_SECONDS), stop=stop_after_delay(300)
        )
        poll(lambda: self.database.execute(_DUE_JOBS).rowcount)

    def remember(self, turns: Sequence[Turn]) -> None:
        """Myelinate compares each new memory with all its user's others, which would take minutes.

        So each is saved for a user of its own, and then all are approved and handed to the one user.
        """
        memories = (
            {"scope": {"agent_id": AGENT, "user_id": str(number)}, "content": turn.text}
            for number, turn in enumerate(turns)
        )
        post_all(self.client, "/v1/memories", memories, clients=4)
        moved = self.database.execute("UPDATE memories SET user_id = %s, status = 'active'", [USER]).rowcount
        self.database.execute("VACUUM ANALYZE")
        check_loaded("memories", moved, len(turns))


def measure(workload: Workload) -> Figures:
    with _serving({}) as server:
        write_skills(server.client, AGENT, workload.skills, RULES)
        skills = server.client.get("/v1/skills", params={"agent_id": AGENT}).json()
        check_loaded("skills", len(skills), len(workload.skills.descriptions))
        server.remember(workload.memories)
        recalls = map(recall_body, workload.queries)
        figures = workload.time_recalls(server.client, "/v1/recall", recalls, alone=40, together=32)
        return figures | workload.time_records(server.client, alone=200, together=600)


def search(turns: Sequence[Turn], queries: Sequence[str], results: int) -> list[list[str]]:
    with with_embeddings() as server:
        server.remember(turns)
        bodies = ({"scope": SCOPE, "query": query, "max_memories": results} for query in queries)
        replies: Iterator[Any] = (server.client.post("/v1/recall", json=body).json() for body in bodies)
        return [[memory["content"] for memory in reply["memories"]] for reply in replies]


@contextmanager
def with_embeddings() -> Iterator[Server]:
    with embeddings_server() as url:
        settings = {
            "MYELINATE_EMBEDDINGS_URL": f"{url}/embeddings",
            "MYELINATE_EMBEDDINGS_MODEL": MODEL,
            "MYELINATE_WORKER_POLL_SECONDS": str(POLL_SECONDS),
        }
        with _serving(settings) as server:
            yield server


@contextmanager
def _serving(settings: dict[str, str]) -> Iterator[Server]:
    programs = installed("myelinate", "myelinate[server,postgres]==0.4.0", python=">=3.12")
    with sandbox() as box, psycopg.connect(box.database_url, autocommit=True) as database:
        url = {"MYELINATE_DATABASE_URL": box.database_url.replace("://", "+asyncpg://", 1)}
        with box.server([programs / "myelinate", "serve"], SETTINGS | settings | url, "/readyz") as client:
            yield Server(client, database)
