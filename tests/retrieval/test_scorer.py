from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.words import terms
from afterwit.models import MemoryKind
from afterwit.retrieval import signals
from afterwit.retrieval.embedder import WordsOnlyEmbedder, searchable
from afterwit.retrieval.query import Query
from afterwit.retrieval.scorer import Scores
from afterwit.retrieval.shelf import Shelf
from afterwit.retrieval.timeline import Timeline
from afterwit.service.memories import new_memory
from afterwit.store.scopes import ScopeKey, Searchable

EMBEDDER = WordsOnlyEmbedder()
START = datetime(2026, 1, 1, tzinfo=UTC)
PHRASES = st.lists(
    st.sampled_from(["refund", "order", "parcel", "depot", "invoice", "seat?"]), max_size=6
).map(" ".join)


def shelf_of(texts, *, page=None, gap=timedelta(minutes=1)):
    shelf = Shelf(EMBEDDER.model, Timeline())
    memories = [
        new_memory(ScopeKey("agent"), MemoryKind.fact, text, START + at * gap)
        for at, text in enumerate(texts)
    ]
    rows = list(zip(memories, searchable(EMBEDDER, texts), strict=True))
    for start in range(0, len(rows), page or len(rows) or 1):
        shelf.put(rows[start : start + (page or len(rows))])
    for slot, (memory, indexed) in enumerate(rows):
        shelf.timeline.put(slot, memory, indexed.terms)
    return shelf


def best(query, *searched, count=10):
    matches = Scores(Query.of(query, EMBEDDER), searched).best_first(0.2)
    return [(match.item.content, round(match.score, 4)) for match in islice(matches, count)]


@pytest.fixture(scope="module")
def notes():
    random = Random(0)
    return [" ".join(f"word{random.randrange(3000)}" for _ in range(8)) for _ in range(5000)]


def test_the_one_relevant_memory_is_found_though_it_is_the_oldest_of_thousands(notes):
    shelf = shelf_of(["The gate code is kept in the blue folder", *notes])

    assert [text for text, _ in best("where is the gate code", shelf)] == [
        "The gate code is kept in the blue folder"
    ]
    assert best("how tall do sunflowers grow", shelf) == []


def test_a_narrowed_scan_ranks_as_an_exact_one_does(notes, monkeypatch):
    shelf = shelf_of(notes, gap=timedelta(hours=1))
    queries = [" ".join(note.split()[:3]) for note in notes[::250]]
    exact = [best(query, shelf, count=5) for query in queries]

    monkeypatch.setattr(signals, "EXACT_SCAN_ROWS", 100)

    assert [best(query, shelf, count=5) for query in queries] == exact


@pytest.mark.parametrize("exact_scan_rows", [100, 10_000])
def test_a_small_scope_is_not_crowded_out_by_a_large_one_beside_it(notes, exact_scan_rows, monkeypatch):
    monkeypatch.setattr(signals, "EXACT_SCAN_ROWS", exact_scan_rows)
    own = [f"Parcel {number} goes to depot B" for number in range(5)]

    assert {text for text, _ in best("parcel depot", shelf_of(notes), shelf_of(own))} == set(own)


@given(st.lists(PHRASES, max_size=12), PHRASES)
def test_rows_added_one_by_one_score_as_those_loaded_at_once(texts, query):
    assert best(query, shelf_of(texts, page=1)) == best(query, shelf_of(texts))


@given(st.lists(PHRASES, max_size=80), PHRASES)
def test_every_row_is_ranked_once_and_its_parts_add_up(texts, query):
    matches = list(Scores(Query.of(query, EMBEDDER), [shelf_of(texts)]).best_first())

    assert len({match.item.id for match in matches}) == len(matches) == len(texts)
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)
    assert all(sum(match.parts.values()) == pytest.approx(match.score, abs=1e-5) for match in matches)


def test_a_row_with_no_vector_is_found_by_its_words_alone(notes):
    shelf = shelf_of(notes[:50])
    text = "The refund window is thirty days"
    memory = new_memory(ScopeKey("agent"), MemoryKind.fact, text, START)
    shelf.put([(memory, Searchable(" ".join(terms(text)), None, None))])
    shelf.timeline.put(50, memory, "refund")

    match = next(
        Scores(
            Query.of("What is the refund window for a customer who bought shoes?", EMBEDDER), [shelf]
        ).best_first()
    )

    assert match.item == memory
    assert match.relevance > 0.4


def test_a_row_that_loses_its_text_and_vector_matches_nothing():
    shelf = shelf_of(["The gate code is 4411", "Parcels go to depot B"])
    deleted = shelf.items[0]

    shelf.put([(deleted, Searchable("", None, EMBEDDER.model))])

    assert shelf.vector(0) is None
    assert Scores(Query.of("gate code", EMBEDDER), [shelf]).of(deleted.id).relevance == 0
