"""How long do importing, listing and reviewing skills take?

The first 500 skills go through the command line, each with five rules and a bundled file. The rest are copies
written straight into Postgres, as are the pending changes and the evidence of the runs.

    uv run python -m benchmarks.skills
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Annotated

import psycopg
import typer

from afterwit.runtime.stack import local_postgres
from afterwit.store.tables import skills as skills_table
from benchmarks.harness import Service, default_settings, running_service
from benchmarks.scores import at_most

MAX_IMPORT_SECONDS = 30
MAX_MS = 100
TIMES = 20

_SKILL = """\
---
name: task-{n}
description: Use when a customer asks about product {n}, its delivery or its warranty.
---
## Steps
1. Look up product {n} in the catalogue, and check that it is still sold.
2. Confirm the customer's identity before you share any detail of an order.
3. Run `scripts/quote.sh` for the price in the customer's currency.

## Pitfalls
- The warranty of product {n} starts at delivery, not at purchase.
- Never promise a date that the carrier has not confirmed.
"""
_COPIED = ", ".join(column.name for column in skills_table.c if column.name not in ("id", "name"))
_COPY_SKILLS = f"""
INSERT INTO skills (id, name, {_COPIED})
SELECT 'skl_' || md5(id || copy), name || '-' || copy, {_COPIED} FROM skills, generate_series(2, %(copies)s::int) copy
"""
_ADD_CHANGES = """
INSERT INTO changesets (id, tenant_id, agent_id, skill_name, status, source, risk, rationale, ops)
SELECT 'cs_' || md5(id), tenant_id, agent_id, name, 'pending', 'reflection', 'low', 'Learned from 1 run.',
       '[{"type": "add", "rule": {"id": "b-0000000a", "section": "steps", "content": "Quote the policy."}}]'
FROM skills
"""
# Runs take the skills in turn. Four in five are labelled, and one in ten marks a rule.
_ADD_EVIDENCE = """
WITH used AS (
    SELECT id, tenant_id, agent_id, row_number() OVER (ORDER BY name) - 1 AS number,
           ARRAY(SELECT json_array_elements(rules) ->> 'id') AS rule_ids
    FROM skills ORDER BY name LIMIT %(used)s
)
INSERT INTO evidence (episode_id, block_id, tenant_id, agent_id, rule_ids, rules_key, helped, reward)
SELECT 'ep_' || md5(run::text), id, tenant_id, agent_id, rule_ids, md5(rule_ids::text),
       CASE WHEN random() < 0.1 THEN ARRAY[rule_ids[1 + floor(random() * 5)::int]] ELSE '{}' END,
       CASE WHEN random() < 0.8 THEN round(random()) END
FROM generate_series(1, %(runs)s::int) run JOIN used ON number = run %% (SELECT count(*) FROM used) ORDER BY run
"""


def seconds_to_import(service: Service, count: int) -> float:
    for n in range(count):
        scripts = service.home / "skills" / f"task-{n}" / "scripts"
        scripts.mkdir(parents=True)
        (scripts / "quote.sh").write_text(f"#!/bin/sh\necho {n}\n")
        (scripts.parent / "SKILL.md").write_text(_SKILL.format(n=n))
    key = service.client.headers["Authorization"].removeprefix("Bearer ")
    environment = os.environ | {"AFTERWIT_URL": str(service.client.base_url), "AFTERWIT_API_KEY": key}
    command = [Path(sys.executable).with_name("afterwit"), "skills", "import", "skills"]
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), env=environment, cwd=service.home, check=True)
    return time.perf_counter() - started


def report(title: str, request: Callable[[str], object], paths: Iterable[str]) -> None:
    times = []
    for path in paths:
        started = time.perf_counter()
        request(path)
        times.append(1000 * (time.perf_counter() - started))
    typer.echo(
        f"{title}: p50 {median(times):.0f} ms ({at_most(MAX_MS).verdict(median(times))}), slowest {max(times):.0f} ms"
    )


def main(
    imported: Annotated[int, typer.Option(min=TIMES, help="Skills to import.")] = 500,
    copies: Annotated[int, typer.Option(min=1, help="How many times as many to list and review among.")] = 10,
    runs: Annotated[int, typer.Option(min=0, help="Runs of evidence.")] = 100_000,
) -> None:
    """Time the import of 500 skills, then listing and review among 5,000."""
    with (
        running_service() as service,
        local_postgres(service.home, default_settings().cache) as url,
        psycopg.connect(url.replace("+psycopg", "", 1), autocommit=True) as database,
    ):
        client, seconds = service.client, seconds_to_import(service, imported)
        typer.echo(
            f"Import of {imported:,} skills: {seconds:.1f} s ({at_most(MAX_IMPORT_SECONDS).verdict(seconds)})"
        )
        database.execute(_COPY_SKILLS, {"copies": copies})
        database.execute(_ADD_CHANGES)
        database.execute("SELECT setseed(0)")
        on_a_page = len(client.get("/v1/skills").json())
        for spread, used in (("all the skills", imported * copies), ("those of the page", on_a_page)):
            database.execute("TRUNCATE evidence")
            database.execute(_ADD_EVIDENCE, {"used": used, "runs": runs})
            database.execute("VACUUM ANALYZE")
            report(f"A page of skills, {runs:,} runs over {spread}", client.get, ["/v1/skills"] * TIMES)
        report("A page of changesets", client.get, ["/v1/changesets"] * TIMES)
        pending = [f"/v1/changesets/{each['id']}" for each in client.get("/v1/changesets").json()[:TIMES]]
        report("A proposal", lambda path: client.get(f"{path}/proposal"), pending)
        report("An approval", lambda path: client.post(f"{path}/review", json={"approve": True}), pending)


if __name__ == "__main__":
    typer.run(main)
