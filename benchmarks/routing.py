"""Does the router learn which skill a query needs, from outcomes alone?

There is one skill for each label. A run succeeds if the right one is served, or is listed and so gets loaded.
A failed run never reveals the right skill. The score is the share of unseen queries whose skill is served.

    uv run python -m benchmarks.routing --flip 0.2
"""

import time
from collections.abc import Sequence
from random import Random
from typing import Annotated, Any

import httpx
import typer

from benchmarks.datasets import Labelled, RoutingSet, banking77, metatool
from benchmarks.harness import WaitForLearning, fresh_service, wait_for_learning

DATA_SETS = {"banking77": banking77, "metatool": metatool}
RUNS = 2000
RUNS_IN_A_ROUND = 250


def write_skills(client: httpx.Client, agent_id: str, data: RoutingSet, rules: int = 1) -> None:
    for name, description in data.descriptions.items():
        bullets = [{"content": f"Follow step {n + 1} of the house procedure."} for n in range(rules)]
        skill = {"agent_id": agent_id, "name": name, "description": description[:1024], "bullets": bullets}
        client.post("/v1/skills", json=skill)


def recall(client: httpx.Client, agent_id: str, query: str) -> Any:
    return client.post("/v1/recall", json={"scope": {"agent_id": agent_id}, "query": query}).json()


def hit_rate(client: httpx.Client, agent_id: str, queries: Sequence[Labelled]) -> float:
    served = ((name, recall(client, agent_id, query)["skills"]) for query, name in queries)
    return sum(any(skill["name"] == name for skill in skills) for name, skills in served) / len(queries)


def attempt(client: httpx.Client, agent_id: str, query: str, name: str, *, flipped: bool) -> dict[str, Any]:
    recalled = recall(client, agent_id, query)
    served, listed = ([skill["name"] for skill in recalled[part]] for part in ("skills", "skill_index"))
    passed = (name in served + listed) != flipped
    return {
        "scope": {"agent_id": agent_id},
        "task": query,
        "recall_id": recalled["recall_id"],
        "outcome": "success" if passed else "failure",
        "verification": {"passed": passed},
        "skills_loaded": [name] if name in listed else [],
    }


def train(
    client: httpx.Client,
    agent_id: str,
    data: RoutingSet,
    random: Random,
    flip: float = 0,
    wait: WaitForLearning = wait_for_learning,
) -> float:
    """Gives the seconds that the last round took to be learned."""
    for start in range(0, RUNS, RUNS_IN_A_ROUND):
        queries = data.training[start : start + RUNS_IN_A_ROUND]
        runs = [attempt(client, agent_id, *each, flipped=random.random() < flip) for each in queries]
        client.post("/v1/episodes:batch", json=runs)
        started = time.monotonic()
        wait(client, agent_id)
    return time.monotonic() - started


def main(
    flip: Annotated[float, typer.Option(help="The share of outcomes reported wrongly.")] = 0.0,
    seed: int = 1,
    capture_mode: str = "full",
) -> None:
    """Measure routing before and after 2,000 outcomes."""
    with fresh_service(AFTERWIT_CAPTURE_MODE=capture_mode) as client:
        for name, load in DATA_SETS.items():
            random = Random(seed)
            data = load(random)
            write_skills(client, name, data)
            before = hit_rate(client, name, data.test)
            seconds = train(client, name, data, random, flip)
            packs = [pack["status"] for pack in client.get(f"/v1/agents/{name}/packs").json()]
            typer.echo(
                f"{name}: {before:.3f} -> {hit_rate(client, name, data.test):.3f}; "
                f"{packs.count('rejected')} of {len(packs) - 1} packs rejected; last round learned in {seconds:.1f} s"
            )


if __name__ == "__main__":
    typer.run(main)
