"""Times export, erasure and retention among 100,000 runs: `python -m benchmarks.erasure`.

Fifty runs, each with its recall and a fifth of them failed, are recorded and learned from. The rest are copies of
their rows. One user has a tenth of them all.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
from psycopg import sql

from afterwit.runtime.services import open_services
from afterwit.service.retention import apply_retention
from benchmarks.harness import default_settings, running_service, wait_for_learning

ORIGINALS, COPIES = 50, 2000
_SUBJECTS = ("refund", "booking", "invoice", "parcel", "upgrade")
_IDS = {
    "episodes": ("id", "recall_id"),
    "recalls": ("id", "episode_id"),
    "evidence": ("episode_id",),
    "findings": ("episode_id",),
    "examples": ("episode_id",),
}
_COPY = """
INSERT INTO {table} SELECT made.* FROM {table} original, generate_series(1, {last}) n, jsonb_populate_record(
    original, jsonb_build_object({ids}, 'user_id', CASE WHEN n % 10 = 1 THEN 'heavy' ELSE 'user-' || n END)
) made
"""


def record_originals(client: httpx.Client) -> None:
    for subject in _SUBJECTS:
        rules = [{"content": f"Look the {subject} up first"}]
        client.post(
            "/v1/skills", json={"name": subject, "description": f"Help with a {subject}", "bullets": rules}
        )
    for number in range(ORIGINALS):
        subject, scope = _SUBJECTS[number % len(_SUBJECTS)], {"user_id": f"first-{number % 2}"}
        task = f"Please help with my {subject}, number {1000 + number}"
        recall_id = client.post("/v1/recall", json={"scope": scope, "query": task}).json()["recall_id"]
        run = {
            "messages": [{"role": role, "content": f"{task}. " * 25} for role in ("user", "assistant")],
            "verification": {
                "passed": number >= ORIGINALS // 5,
                "details": f"Must quote the {subject} policy",
            },
        }
        client.post("/v1/episodes", json={"scope": scope, "task": task, "recall_id": recall_id, **run})
    wait_for_learning(client, "default")


def copy_rows(database_url: str) -> None:
    with psycopg.connect(database_url.replace("+psycopg", "", 1), autocommit=True) as database:
        for table, names in _IDS.items():
            ids = (
                sql.SQL("{}, original.{} || '-' || n").format(name, sql.Identifier(name)) for name in names
            )
            parts = {"table": sql.Identifier(table), "ids": sql.SQL(", ").join(ids), "last": COPIES - 1}
            database.execute(sql.SQL(_COPY).format(**parts))
        database.execute("VACUUM ANALYZE")


@contextmanager
def timed(what: str) -> Iterator[list[object]]:
    results: list[object] = []
    start = time.perf_counter()
    yield results
    print(f"| {what} | {time.perf_counter() - start:.3f} s | {results[0]} |", flush=True)


def main() -> None:
    with (
        running_service() as service,
        open_services(default_settings().model_copy(update={"home": service.home})) as services,
    ):
        client, url = service.client, services.settings.database_url
        record_originals(client)
        copy_rows(url.get_secret_value() if url else "")
        print("| Operation | Time | Result |\n|---|---|---|")
        for user in ("user-2", "heavy"):
            with timed(f"Export {user}") as results:
                results.append(f"{len(client.get(f'/v1/admin/users/{user}').content):,} bytes")
            with timed(f"Erase {user}") as results:
                results.append(f"{client.delete(f'/v1/admin/users/{user}').json()['episodes']:,} runs")
        for what, days in (
            ("Retention with nothing due", 0),
            ("One of a sweep's four rounds, with everything due", 91),
        ):
            with timed(what) as results:
                results.append(apply_retention(services.core, datetime.now(UTC) + timedelta(days=days)))


if __name__ == "__main__":
    main()
