"""What does each structural op add? The same agent lives the same runs with the op's cap at 1 and at 0.

The scenarios are small and model-written, each with ordinary blocks that the op must leave alone. A hit is a query
whose instructions hold all that it needs and nothing that misleads. `benchmarks.routing` measures the router.

    uv run python -m benchmarks.ablation
"""

import tomllib
from pathlib import Path
from statistics import mean
from typing import Any

import httpx
import typer

from afterwit.retrieval.instructions import estimate_tokens
from benchmarks.harness import fresh_service, wait_for_learning

OPS = ("split", "merge", "prune", "connect")
CYCLES = 6


def live(client: httpx.Client, agent_id: str, scenario: dict[str, Any]) -> None:
    """Each cycle, every training query is asked by a new user, who scores the run by whether recall served it well."""
    for cycle in range(CYCLES):
        for number, case in enumerate(scenario["training"]):
            scope = {"agent_id": agent_id, "user_id": f"user-{cycle}-{number}"}
            recalled = client.post("/v1/recall", json={"scope": scope, "query": case["query"]}).json()
            episode = {"scope": scope, "task": case["query"], "recall_id": recalled["recall_id"]}
            episode_id = client.post("/v1/episodes", json=episode).json()["episode_id"]
            score = float(is_hit(case, recalled["instructions"]))
            client.post("/v1/feedback", json={"episode_id": episode_id, "score": score})
        wait_for_learning(client, agent_id)


def is_hit(case: dict[str, Any], instructions: str) -> bool:
    has_all = all(text in instructions for text in case.get("needs", ()))
    return has_all and not any(text in instructions for text in case.get("misleads", ()))


def trial(client: httpx.Client, op: str, cap: int, scenario: dict[str, Any]) -> str:
    agent_id = f"{op}-{cap}"
    client.patch(f"/v1/agents/{agent_id}/settings", json={f"{each}_cap": cap * (each == op) for each in OPS})
    memories = [{"scope": {"agent_id": agent_id}, "content": text} for text in scenario.get("memories", ())]
    client.post("/v1/memories:batch", json=memories)
    for skill in scenario.get("skills", ()):
        client.post("/v1/skills", json={"agent_id": agent_id, **skill})
    live(client, agent_id, scenario)
    asked = ({"scope": {"agent_id": agent_id}, "query": case["query"]} for case in scenario["unseen"])
    texts = [client.post("/v1/recall", json=request).json()["instructions"] for request in asked]
    hits = sum(map(is_hit, scenario["unseen"], texts))
    applied = len(client.get(f"/v1/agents/{agent_id}/packs/active").json()["ops"])
    return f"{hits}/{len(texts)} hits, {mean(map(estimate_tokens, texts)):.0f} tokens, {applied} ops"


def main() -> None:
    """Measure hits and tokens on unseen queries, without and with each op."""
    scenarios = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    with fresh_service() as client:
        for op in OPS:
            without, with_it = (trial(client, op, cap, scenarios[op]) for cap in (0, 1))
            typer.echo(f"{op}: {without} -> {with_it}")


if __name__ == "__main__":
    typer.run(main)
