"""Whether the best match is more than chance, with vectors whose similarity to the query is set by the test."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from afterwit.learning.words import terms
from afterwit.models import MemoryKind
from afterwit.retrieval.index import ScopeIndex
from afterwit.retrieval.query import Query
from afterwit.retrieval.selection import Selector
from afterwit.service.memories import new_memory
from afterwit.store.scopes import ScopeKey, Searchable

NOW = datetime(2026, 1, 1, tzinfo=UTC)
MEMORY = "Ines keeps the spare key under the mat"


class FirstAxisEmbedder:
    model = "first-axis"

    def embed(self, texts):
        return np.array([[1, 0]] * len(texts), np.float32)


def is_served(query, *, similarity, among):
    index = ScopeIndex(ScopeKey("agent"), FirstAxisEmbedder.model)
    similarities = {MEMORY: similarity} | {f"note {number} on stock levels": 0 for number in range(among)}
    rows = [
        (
            new_memory(index.key, MemoryKind.fact, text, NOW - timedelta(hours=at + 1)),
            Searchable(
                " ".join(terms(text)),
                np.array([cosine, math.sqrt(1 - cosine**2)], np.float32),
                FirstAxisEmbedder.model,
            ),
        )
        for at, (text, cosine) in enumerate(similarities.items())
    ]
    index.memories.put(rows)
    for slot, (memory, searchable) in enumerate(rows):
        index.memories.timeline.put(slot, memory, searchable.terms)
    found = Selector(Query.of(query, FirstAxisEmbedder()), [index], NOW, with_pack=False).select(0, 8)
    return [memory.content for memory in found.memories] == [MEMORY]


@pytest.mark.parametrize(
    ("similarity", "among", "served"), [(0.4, 10, True), (0.4, 400, False), (0.51, 9000, True)]
)
def test_a_match_by_meaning_alone_must_be_closer_among_more_memories(similarity, among, served):
    assert is_served("how do I get in", similarity=similarity, among=among) == served


def test_a_doubtful_match_is_served_if_its_words_bear_it_out():
    assert is_served("spare door entry", similarity=0.23, among=400)
    assert not is_served("spare tyre pressure gauge reading error", similarity=0.31, among=400)


def test_a_doubtful_match_is_served_if_the_query_names_its_subject():
    assert is_served("Ines said something about getting inside later", similarity=0.31, among=400)
