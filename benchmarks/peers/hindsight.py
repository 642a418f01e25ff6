"""Hindsight with no language model, and rank fusion in place of its far slower cross-encoder."""

import psycopg

from benchmarks.peers.embeddings import MODEL, embeddings_server
from benchmarks.peers.sandbox import installed, sandbox
from benchmarks.workload import USER, Figures, Workload, check_loaded

MEMORIES = f"/v1/default/banks/{USER}/memories"
BATCH = 200
SETTINGS = {
    "HINDSIGHT_API_LLM_PROVIDER": "none",
    "HINDSIGHT_API_RERANKER_PROVIDER": "rrf",
    "HINDSIGHT_API_EMBEDDINGS_PROVIDER": "openai",
    "HINDSIGHT_API_EMBEDDINGS_OPENAI_MODEL": MODEL,
    "HINDSIGHT_API_EMBEDDINGS_OPENAI_API_KEY": "unused",
    "HINDSIGHT_API_OTEL_TRACES_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def measure(workload: Workload) -> Figures:
    programs = installed("hindsight", "hindsight-api-slim==1.1.0")
    items = [{"content": turn.text, "timestamp": turn.said_at.isoformat()} for turn in workload.memories]
    with sandbox() as box, embeddings_server() as embeddings_url:
        addresses = {
            "HINDSIGHT_API_DATABASE_URL": box.database_url,
            "HINDSIGHT_API_EMBEDDINGS_OPENAI_BASE_URL": embeddings_url,
        }
        with box.server([programs / "hindsight-api"], SETTINGS | addresses, "/health") as client:
            for start in range(0, len(items), BATCH):
                client.post(MEMORIES, json={"items": items[start : start + BATCH]})
            check_loaded("memories", client.get(f"{MEMORIES}/list").json()["total"], len(items))
            with psycopg.connect(box.database_url, autocommit=True) as database:
                database.execute("VACUUM ANALYZE")
            recalls = ({"query": query} for query in workload.queries)
            return workload.time_recalls(client, f"{MEMORIES}/recall", recalls, alone=100, together=200)
