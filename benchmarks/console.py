"""How long does each page of the console take, on the large deployment of `interfaces`?

Its runs are spread over the last 29 days, so that the chart of success covers them all. Each is a unit of a
holdout, which is the most that the lift can have to read.

    uv run python -m benchmarks.console
"""

from typing import Annotated

import httpx
import psycopg
import typer

from afterwit.api.console import cookie
from afterwit.home import KEY_FILE
from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.stack import local_postgres
from benchmarks.harness import Service, default_settings, running_service, strict_client
from benchmarks.interface_calls import Known
from benchmarks.interfaces import SIZES, TURNS, Stopwatch, fill
from benchmarks.scores import at_most
from benchmarks.seeding import Seeder
from benchmarks.workload import AGENT

BAR_MS = 200
PAGES = (
    "GET ./",
    "GET overview",
    "GET overview?days=365",
    "POST recall",
    "GET runs",
    "GET runs?after={episode_id}",
    "GET runs?which=unsuccessful",
    "GET runs?which=set_aside",
    "GET run?run={episode_id}",
    "GET skills",
    "GET skill?skill={skill_id}",
    "GET rule?skill={skill_id}&rule={rule_id}",
    "GET memories",
    "GET memories?words=support+group",
    "GET memories?words=nowhere-to-be-found",
    "GET memories?show=pending",
    "GET review?status=all",
    "GET changeset?changeset={changeset_id}",
    "GET canaries",
    "GET packs",
    "GET pack?pack={pack_id}",
    "GET backfills",
)
_HOLD_OUT = """
INSERT INTO exposures (recall_id, trial, tenant_id, agent_id, arm, unit, reward)
SELECT id, 'holdout@0.1', tenant_id, agent_id, CASE WHEN random() < 0.1 THEN 'held_out' ELSE 'treated' END, md5(id), reward
FROM recalls WHERE episode_id IS NOT NULL
"""


def prepare(service: Service) -> Known:
    known = fill(service, SIZES[-1], Seeder(load_embedder(default_settings()), TURNS))
    with (
        local_postgres(service.home, default_settings().cache) as url,
        psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as database,
    ):
        database.execute("UPDATE episodes SET occurred_at = now() - random() * interval '29 days'")
        database.execute(_HOLD_OUT)
        database.execute("VACUUM ANALYZE episodes, exposures")
    client = service.client
    client.patch(f"/v1/agents/{AGENT}/settings", json={"holdout_rate": 0.1})
    return known | {
        "rule_id": client.get(f"/v1/skills/{known['skill_id']}").json()["bullets"][0]["id"],
        "changeset_id": client.get("/v1/changesets", params={"status": ""}).json()[0]["id"],
    }


def time_pages(browser: httpx.Client, key: str, known: Known, passes: int) -> Stopwatch:
    def form(**fields: str) -> dict[str, str]:
        return {"proof": cookie.proof_for(browser.cookies[cookie.NAME]), **fields}

    browser.get("sign-in")
    browser.post("sign-in", data=form(key=key))
    watch = Stopwatch()
    for number in range(passes):
        for line in PAGES:
            method, address = line.format(**known).split()
            task = form(task=f"Find me {number} cheap flights", user=known["user_id"])
            url = httpx.URL(address).copy_add_param("agent", AGENT)
            with watch.timing(line):
                browser.request(method, url, data=task if method == "POST" else None).raise_for_status()
    return watch


def main(passes: Annotated[int, typer.Option(min=1, help="Passes over the pages.")] = 9) -> None:
    """Print the median and the longest milliseconds of each page."""
    with running_service() as service, strict_client(f"{service.client.base_url}/console/") as browser:
        watch = time_pages(browser, (service.home / KEY_FILE).read_text(), prepare(service), passes)
    typer.echo("  median  longest")
    for line, seconds in watch.seconds.items():
        typer.echo(f"{watch.median_ms(line):8.1f} {1000 * max(seconds):8.1f}  {line}")
    slowest = max(map(watch.median_ms, PAGES))
    typer.echo(f"Slowest median: {slowest:.0f} ms ({at_most(BAR_MS).verdict(slowest)})")


if __name__ == "__main__":
    typer.run(main)
