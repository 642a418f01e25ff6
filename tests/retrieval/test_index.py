import pytest

from afterwit.models import RecallRequest
from afterwit.retrieval import index, scope_index
from afterwit.service.access import Caller
from afterwit.service.recall import recall
from tests.server import eventually


@pytest.fixture
def recalled(services, tenant):
    def recalled(query):
        request = RecallRequest(scope={"user_id": "ines"}, query=query, max_memories=2)
        return recall(services.core, Caller(tenant.id, "test"), request)

    return recalled


def test_a_large_scope_is_searched_in_postgres_until_it_has_loaded(tenant, recalled, monkeypatch):
    monkeypatch.setattr(index, "LOADED_WHILE_WAITING", 20)
    monkeypatch.setattr(scope_index, "_CANDIDATES", 5)
    tenant.remember("Allergic to peanuts", "ines", kind="preference")
    tenant.remember("Refunds take five days", "ines")
    for number in range(30):
        tenant.remember(f"Shelf {number} holds blue paint", "ines", valid_from="2020-01-01T00:00:00Z")

    first = recalled("when do I get my money back")
    eventually(lambda: not recalled("paint").degraded)
    loaded = recalled("when do I get my money back")

    assert first.degraded
    assert first.instructions == loaded.instructions
    assert {each.content for each in first.memories} == {"Allergic to peanuts", "Refunds take five days"}


def test_two_threads_give_the_vectors_that_one_does(services):
    embedder, texts = services.core.embedder, ["Refunds take five days", "word " * 200]
    before = embedder.embed(texts)

    embedder.use_idle_core()

    assert (embedder.embed(texts) == before).all()
