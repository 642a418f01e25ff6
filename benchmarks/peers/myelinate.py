"""Myelinate, searching by words only. It takes the same requests as Afterwit."""

import httpx
import psycopg

from benchmarks.load import post_all
from benchmarks.peers.sandbox import installed, sandbox
from benchmarks.routing import write_skills
from benchmarks.workload import AGENT, RULES, USER, Figures, Workload, check_loaded, recall_body

SETTINGS = {
    "MYELINATE_ENV": "dev",
    "MYELINATE_LLM_PROVIDER": "none",
    "MYELINATE_HOLDOUT_RATE": "0",
    "MYELINATE_RATE_LIMIT_PER_MINUTE": "1000000",
    "MYELINATE_IP_RATE_LIMIT_PER_MINUTE": "1000000",
}


def measure(workload: Workload, python: str) -> Figures:
    programs = installed("myelinate", "myelinate[server,postgres]==0.4.0", python=python)
    with sandbox() as box:
        database = {"MYELINATE_DATABASE_URL": box.database_url.replace("://", "+asyncpg://", 1)}
        with box.server([programs / "myelinate", "serve"], SETTINGS | database, "/readyz") as client:
            write_skills(client, AGENT, workload.skills, RULES)
            skills = client.get("/v1/skills", params={"agent_id": AGENT}).json()
            check_loaded("skills", len(skills), len(workload.skills.descriptions))
            _remember(client, box.database_url, workload)
            recalls = map(recall_body, workload.queries)
            figures = workload.time_recalls(client, "/v1/recall", recalls, alone=40, together=32)
            return figures | workload.time_records(client, alone=200, together=600)


def _remember(client: httpx.Client, database_url: str, workload: Workload) -> None:
    """Myelinate compares each new memory with all its user's others, which would take minutes.

    So each is saved for a user of its own, and then all are approved and handed to the one user.
    """
    memories = (
        {"scope": {"agent_id": AGENT, "user_id": str(number)}, "content": turn.text}
        for number, turn in enumerate(workload.memories)
    )
    post_all(client, "/v1/memories", memories, clients=4)
    with psycopg.connect(database_url, autocommit=True) as database:
        moved = database.execute("UPDATE memories SET user_id = %s, status = 'active'", [USER]).rowcount
        database.execute("VACUUM ANALYZE")
    check_loaded("memories", moved, len(workload.memories))
