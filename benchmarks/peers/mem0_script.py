"""A script for Mem0's own environment: `mem0_script.py JOB RESULT` loads the memories and times each search."""

import json
import sys
import time
from pathlib import Path

import psycopg
import spacy  # type: ignore[import-not-found]
from mem0 import Memory  # type: ignore[import-not-found]


def main(job_file: Path, result_file: Path) -> None:
    job = json.loads(job_file.read_text())
    spacy.load("en_core_web_sm")  # Without it, Mem0 would quietly skip part of its search.
    memory = Memory.from_config(job["config"])
    messages = [{"role": "user", "content": text} for text in job["memories"]]
    held = len(memory.add(messages, user_id=job["user_id"], infer=False)["results"])
    with psycopg.connect(
        job["config"]["vector_store"]["config"]["connection_string"], autocommit=True
    ) as database:
        database.execute("VACUUM ANALYZE")
    latencies, found = [], []
    for query in job["queries"]:
        started = time.perf_counter()
        reply = memory.search(query, filters={"user_id": job["user_id"]}, top_k=job["results"])
        latencies.append(time.perf_counter() - started)
        found.append([each["memory"] for each in reply["results"]])
    result_file.write_text(json.dumps({"held": held, "latencies": latencies, "found": found}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
