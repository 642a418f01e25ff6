"""How much of a question's evidence is among ten recalled memories, on LoCoMo's long conversations?

And how often does an unrelated query find something, and a paraphrase its one memory?

uv run python -m benchmarks.memory
"""

from datetime import UTC, datetime, timedelta
from random import Random
from statistics import mean

import httpx
import typer

from benchmarks.datasets import Conversation, RoutingSet, banking77, locomo, metatool
from benchmarks.harness import fresh_service

RECALLED = 10
TUNED_ON = 3
"""The scorer's weights were fitted on this many of the conversations, the first ones."""
UNRELATED_QUERIES = 100
"""From each of two data sets, for each conversation."""


def remember(client: httpx.Client, user_id: str, said: list[tuple[str, datetime]]) -> list[str]:
    memories = [
        {"scope": {"user_id": user_id}, "content": text, "valid_from": moment.isoformat()}
        for text, moment in said
    ]
    return list(client.post("/v1/memories:batch", json=memories).json()["memory_ids"])


def recall(client: httpx.Client, user_id: str, query: str) -> set[str]:
    request = {"scope": {"user_id": user_id}, "query": query, "max_memories": RECALLED}
    return {memory["id"] for memory in client.post("/v1/recall", json=request).json()["memories"]}


def evidence_recall(client: httpx.Client, conversation: Conversation) -> list[float]:
    ids = remember(client, conversation.name, [(turn.text, turn.said_at) for turn in conversation.turns])
    memory_of = {turn.id: memory_id for turn, memory_id in zip(conversation.turns, ids, strict=True)}
    shares = []
    for question, evidence in conversation.questions:
        recalled = recall(client, conversation.name, question)
        shares.append(mean(memory_of[turn_id] in recalled for turn_id in evidence))
    return shares


def chance_matches(
    client: httpx.Client, conversation: Conversation, sources: list[RoutingSet]
) -> list[float]:
    """Run it once the conversation is remembered."""
    random = Random(conversation.name)
    queries = [query for each in sources for query, _ in random.sample(each.test, UNRELATED_QUERIES)]
    return [bool(recall(client, conversation.name, query)) for query in queries]


def paraphrase_recall(client: httpx.Client, tools: RoutingSet) -> list[float]:
    """What a stricter test of relevance costs: each query has one memory, which seldom shares its words."""
    began = datetime(2025, 1, 1, tzinfo=UTC)
    said = [(text, began + timedelta(hours=at)) for at, text in enumerate(tools.descriptions.values())]
    memory_of = dict(zip(tools.descriptions, remember(client, "tools", said), strict=True))
    return [memory_of[name] in recall(client, "tools", query) for query, name in tools.test]


def report(measure: str, by_conversation: list[list[float]]) -> None:
    for name, part in {"tuning": by_conversation[:TUNED_ON], "held out": by_conversation[TUNED_ON:]}.items():
        results = [result for conversation in part for result in conversation]
        typer.echo(f"{measure}, {name}: {mean(results):.3f} over {len(results)} queries")


def main() -> None:
    """Measure evidence recall@10, chance matches and paraphrase recall@10."""
    conversations, banking, tools = locomo(), banking77(Random(0)), metatool(Random(0))
    with fresh_service() as client:
        report("evidence recall", [evidence_recall(client, each) for each in conversations])
        report("chance matches", [chance_matches(client, each, [banking, tools]) for each in conversations])
        found = paraphrase_recall(client, tools)
    typer.echo(f"paraphrase recall: {mean(found):.3f} over {len(found)} queries")


if __name__ == "__main__":
    typer.run(main)
