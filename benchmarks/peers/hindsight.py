"""Hindsight with no language model. It is fastest with rank fusion, and best with its default cross-encoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx
import psycopg
from huggingface_hub import snapshot_download

from benchmarks.datasets import Turn
from benchmarks.peers.embeddings import MODEL, embeddings_server
from benchmarks.peers.sandbox import installed, sandbox
from benchmarks.workload import USER, Figures, Workload, check_loaded

VERSION = "1.1.0"
CROSS_ENCODER, FILES = "cross-encoder/ms-marco-MiniLM-L6-v2", ["*.json", "*.txt", "*.safetensors"]
MEMORIES = f"/v1/default/banks/{USER}/memories"
BATCH = 200
SETTINGS = {
    "HINDSIGHT_API_LLM_PROVIDER": "none",
    "HINDSIGHT_API_EMBEDDINGS_PROVIDER": "openai",
    "HINDSIGHT_API_EMBEDDINGS_OPENAI_MODEL": MODEL,
    "HINDSIGHT_API_EMBEDDINGS_OPENAI_API_KEY": "unused",
    "HINDSIGHT_API_OTEL_TRACES_ENABLED": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def measure(workload: Workload) -> Figures:
    with _holding(workload.memories, cross_encoder=False) as client:
        recalls = ({"query": query} for query in workload.queries)
        return workload.time_recalls(client, f"{MEMORIES}/recall", recalls, alone=100, together=200)


def search(
    turns: Sequence[Turn], queries: Sequence[str], results: int, *, cross_encoder: bool
) -> list[list[str]]:
    with _holding(turns, cross_encoder=cross_encoder) as client:
        replies = (client.post(f"{MEMORIES}/recall", json={"query": query}).json() for query in queries)
        return [[memory["text"] for memory in reply["results"][:results]] for reply in replies]


@contextmanager
def _holding(turns: Sequence[Turn], *, cross_encoder: bool) -> Iterator[httpx.Client]:
    if cross_encoder:
        programs = installed("hindsight-local-ml", f"hindsight-api-slim[local-ml]=={VERSION}")
        reranker = {
            "PROVIDER": "local",
            "LOCAL_MODEL": snapshot_download(CROSS_ENCODER, allow_patterns=FILES),
        }
    else:
        programs, reranker = installed("hindsight", f"hindsight-api-slim=={VERSION}"), {"PROVIDER": "rrf"}
    items = [{"content": turn.text, "timestamp": turn.said_at.isoformat()} for turn in turns]
    with sandbox() as box, embeddings_server() as embeddings_url:
        settings = {
            "HINDSIGHT_API_DATABASE_URL": box.database_url,
            "HINDSIGHT_API_EMBEDDINGS_OPENAI_BASE_URL": embeddings_url,
            **{f"HINDSIGHT_API_RERANKER_{name}": value for name, value in reranker.items()},
        }
        with box.server([programs / "hindsight-api"], SETTINGS | settings, "/health") as client:
            for start in range(0, len(items), BATCH):
                client.post(MEMORIES, json={"items": items[start : start + BATCH]})
            check_loaded("memories", client.get(f"{MEMORIES}/list").json()["total"], len(items))
            with psycopg.connect(box.database_url, autocommit=True) as database:
                database.execute("VACUUM ANALYZE")
            yield client
