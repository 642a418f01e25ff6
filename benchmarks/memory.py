"""How much of a question's evidence is among ten recalled memories, on LoCoMo's long conversations?

uv run python -m benchmarks.memory
"""

from statistics import mean

import httpx
import typer

from benchmarks.datasets import Conversation, locomo
from benchmarks.harness import fresh_service

TUNED_ON = 3
"""The scorer's weights were fitted on this many of the conversations, the first ones."""


def evidence_recall(client: httpx.Client, conversation: Conversation) -> list[float]:
    scope = {"agent_id": "locomo", "user_id": conversation.name}
    memories = [
        {"scope": scope, "content": turn.text, "valid_from": turn.said_at.isoformat()}
        for turn in conversation.turns
    ]
    ids = client.post("/v1/memories:batch", json=memories).json()["memory_ids"]
    memory_of = {turn.id: memory_id for turn, memory_id in zip(conversation.turns, ids, strict=True)}
    shares = []
    for question, evidence in conversation.questions:
        reply = client.post("/v1/recall", json={"scope": scope, "query": question, "max_memories": 10}).json()
        recalled = {memory["id"] for memory in reply["memories"]}
        shares.append(mean(memory_of[turn_id] in recalled for turn_id in evidence))
    return shares


def main() -> None:
    """Measure evidence recall@10."""
    with fresh_service() as client:
        shares = [evidence_recall(client, conversation) for conversation in locomo()]
    for name, part in {"tuning": shares[:TUNED_ON], "held out": shares[TUNED_ON:], "all": shares}.items():
        questions = [share for conversation in part for share in conversation]
        typer.echo(f"{name}: {mean(questions):.3f} over {len(questions)} questions")


if __name__ == "__main__":
    typer.run(main)
