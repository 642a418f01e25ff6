"""Mem0 as a library, so its times include no HTTP but the embedder's. It has no figure for throughput."""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler
from rattler.package_streaming import download_and_extract

from benchmarks.datasets import Turn
from benchmarks.peers.embeddings import DIMENSIONS, MODEL, embeddings_server
from benchmarks.peers.sandbox import CACHE, installed, sandbox
from benchmarks.workload import USER, WARM_UP, Figures, Workload, check_loaded, recall_latencies

SCRIPT = Path(__file__).with_name("mem0_script.py")
SPACY_MODEL = "spacy-model-en_core_web_sm 3.8.*"
RECALLED_BY_DEFAULT = 8  # By Afterwit.


def measure(workload: Workload) -> Figures:
    queries = workload.queries[: WARM_UP + workload.scaled(200)]
    return recall_latencies(_run(workload.memories, queries, RECALLED_BY_DEFAULT)["latencies"][WARM_UP:])


def search(turns: Sequence[Turn], queries: Sequence[str], results: int) -> list[list[str]]:
    return list(_run(turns, queries, results)["found"])


def _run(turns: Sequence[Turn], queries: Sequence[str], results: int) -> Any:
    programs = installed("mem0", "mem0ai==2.2.1", "spacy==3.8.*", "psycopg[binary,pool]")
    settings = {"MEM0_TELEMETRY": "False", "PYTHONPATH": str(_spacy_model())}
    with sandbox() as box, embeddings_server() as embeddings_url:
        openai = {"api_key": "unused", "openai_base_url": embeddings_url}
        store = {"connection_string": box.database_url, "embedding_model_dims": DIMENSIONS}
        job = {
            "config": {
                "vector_store": {"provider": "pgvector", "config": store},
                "embedder": {"provider": "openai", "config": openai | {"model": MODEL}},
                "llm": {"provider": "openai", "config": openai},
            },
            "user_id": USER,
            "memories": [turn.text for turn in turns],
            "queries": queries,
            "results": results,
        }
        job_file, result_file = box.folder / "job.json", box.folder / "result.json"
        job_file.write_text(json.dumps(job))
        with box.process([programs / "python", "-P", SCRIPT, job_file, result_file], settings) as script:
            if script.wait() != 0:
                raise RuntimeError(f"Mem0 ended with status {script.returncode}.")
        result = json.loads(result_file.read_text())
    check_loaded("memories", result["held"], len(turns))
    return result


def _spacy_model() -> Path:
    """The folder from which it can be imported. It is on conda-forge, and not on PyPI."""
    folder = CACHE / "spacy-model"
    if not folder.exists():
        asyncio.run(_download(folder))
    return folder / "site-packages"


async def _download(folder: Path) -> None:
    [records] = await rattler.Gateway().query(["conda-forge"], ["noarch"], [SPACY_MODEL], recursive=False)
    partial = folder.with_suffix(".partial")
    await download_and_extract(rattler.Client(), records[0].url, partial)
    partial.rename(folder)
