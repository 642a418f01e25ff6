"""The protocols for learning, routing and memory, scored against their targets and beside the peers."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import product
from random import Random
from statistics import mean

import httpx

from benchmarks import learning, memory, model_calls, routing
from benchmarks.datasets import Conversation, Turn, banking77, locomo, metatool
from benchmarks.families import Split, load_families
from benchmarks.harness import WaitForLearning, fresh_service, wait_for_learning
from benchmarks.peers import Peer, hindsight, measured, mem0, myelinate
from benchmarks.scores import Bar, Score, at_least, at_most

Trial = Callable[[httpx.Client, WaitForLearning], float]
Search = Callable[[Sequence[Turn], Sequence[str], int], list[list[str]]]
"""Given turns, queries and how many results, the texts that a peer recalls for each query."""

ROUTING_BARS = {"Banking77": 0.93, "MetaTool": 0.82}
RUNS_HAVE = {
    learning.Mode.no_user: "no user",
    learning.Mode.one_user: "one user",
    learning.Mode.many_users: "a new user each",
}
SAMPLED = slice(None, None, 5)
"""The questions for a cross-encoder, which takes seconds over each."""


def learning_scores(peers: Collection[Peer]) -> Iterator[Score]:
    held_out = [family for family in load_families() if family.split is Split.held_out]

    def shares(client: httpx.Client, wait: WaitForLearning) -> learning.Shares:
        trials = (learning.Trial(client, *each, wait) for each in product(held_out, learning.Mode))
        return learning.shares([trial.run() for trial in trials])

    with fresh_service() as client:
        ours = shares(client, wait_for_learning)
    theirs = _by_myelinate(peers, lambda client, wait: shares(client, wait).complete)
    yield Score(
        "Unseen tasks that get all their rules, after 24 runs", ours.complete, ".1%", at_least(0.9), theirs
    )
    yield Score("The same, after 8 runs", ours.complete_early, ".1%")
    yield Score("Other kinds' rules served", ours.stray, ".1%", at_most(0.15))
    yield Score("Their share of the rules served", ours.stray_among_served, ".1%")
    yield Score("Unrelated queries that get a rule", ours.unrelated_answered, ".1%")


def model_call_scores() -> Iterator[Score]:
    [family] = (each for each in load_families() if each.name == model_calls.FAMILY)
    for mode, requests in model_calls.requests_by_mode(family):
        yield Score(f"Calls, where runs have {RUNS_HAVE[mode]}", len(requests), "d", at_most(36))
        yield Score("Their tokens in", sum(each.input_tokens for each in requests), ",d")
        yield Score("Their tokens out", sum(each.output_tokens for each in requests), ",d")


def routing_scores(peers: Collection[Peer]) -> Iterator[Score]:
    for name, bar in ROUTING_BARS.items():
        with fresh_service() as client:
            before = _routing(name, client, wait_for_learning, trained=False)
            after = _routing(name, client, wait_for_learning)
        theirs = _by_myelinate(peers, partial(_routing, name))
        yield Score(f"{name}, before any run", before, ".3f")
        yield Score(f"{name}, after {routing.RUNS:,} runs", after, ".3f", at_least(bar), theirs)


def _routing(name: str, client: httpx.Client, wait: WaitForLearning, *, trained: bool = True) -> float:
    random, agent_id = Random(1), "trained" if trained else "untrained"
    data = routing.DATA_SETS[name.lower()](random)
    routing.write_skills(client, agent_id, data)
    if trained:
        routing.train(client, agent_id, data, random, wait=wait)
    return routing.hit_rate(client, agent_id, data.test)


def _by_myelinate(peers: Collection[Peer], trial: Trial) -> dict[str, float]:
    def measure() -> float:
        with myelinate.with_embeddings() as server:
            return trial(server.client, server.wait_for_learning)

    return {"Myelinate": measured("Myelinate", measure, math.nan)} if Peer.myelinate in peers else {}


def memory_scores(peers: Collection[Peer]) -> Iterator[Score]:
    held_out, tools = locomo()[memory.TUNED_ON :], metatool(Random(0))
    with fresh_service() as client:
        found = [memory.evidence_recall(client, each) for each in held_out]
        unrelated = [banking77(Random(0)), tools]
        chance = [match for each in held_out for match in memory.chance_matches(client, each, unrelated)]
        paraphrases = memory.paraphrase_recall(client, tools)

    def compared(
        name: str, asked: slice, searches: dict[str, tuple[Peer, Search]], bar: Bar | None = None
    ) -> Score:
        ours = [share for shares in found for share in shares[asked]]
        theirs = {
            label: measured(label, partial(_evidence_recall, search, held_out, asked), math.nan)
            for label, (peer, search) in searches.items()
            if peer in peers
        }
        return Score(f"{name} ({len(ours)})", mean(ours), ".3f", bar, theirs)

    yield compared(
        "Evidence recall@10, all questions",
        slice(None),
        {
            "Myelinate": (Peer.myelinate, myelinate.search),
            "Mem0": (Peer.mem0, mem0.search),
            "Hindsight with rank fusion": (Peer.hindsight, partial(hindsight.search, cross_encoder=False)),
        },
        at_least(0.78),
    )
    yield compared(
        "Evidence recall@10, every fifth question",
        SAMPLED,
        {"Hindsight with its cross-encoder": (Peer.hindsight, partial(hindsight.search, cross_encoder=True))},
    )
    yield Score("Unrelated queries with a chance match", mean(chance), ".0%", at_most(0))
    yield Score("Paraphrases that find their memory", mean(paraphrases), ".0%")


def _evidence_recall(search: Search, conversations: Sequence[Conversation], asked: slice) -> float:
    shares = []
    for conversation in conversations:
        text_of = {turn.id: turn.text for turn in conversation.turns}
        queries, evidence = zip(*conversation.questions[asked], strict=True)
        found = search(conversation.turns, queries, memory.RECALLED)
        for turn_ids, texts in zip(evidence, found, strict=True):
            # A peer may add to a text, or change its spacing.
            recalled = " ".join(" ".join(texts).split())
            shares.append(mean(" ".join(text_of[each].split()) in recalled for each in turn_ids))
    return mean(shares)
