"""Rows are embedded with no lock held, so anything may become of them meanwhile."""

from dataclasses import replace
from functools import cache

import pytest

from afterwit.retrieval.embedder import WordsOnlyEmbedder
from afterwit.service.reembedding import reembed_tenant
from afterwit.store import embeddings, memories
from afterwit.store.scopes import ScopeKey
from tests.api.support import everything_stored

USER = "user-quokka"


@pytest.fixture
def reembed_while_deleting(services, tenant):
    def reembed(path):
        delete_once = cache(lambda: tenant.http.delete(path).raise_for_status())

        class Overtaken(WordsOnlyEmbedder):
            def embed(self, texts):
                delete_once()
                return super().embed(texts)

        return reembed_tenant(replace(services.core, embedder=Overtaken()), tenant.id)

    return reembed


def test_a_user_who_is_erased_meanwhile_does_not_come_back(server, tenant, reembed_while_deleting):
    tenant.remember("Prefers tea", USER)

    assert reembed_while_deleting(f"/v1/admin/users/{USER}") == {"memories": 1}
    assert USER not in everything_stored(server, tenant)


def test_a_topic_that_is_erased_meanwhile_is_passed_over(server, tenant, reembed_while_deleting):
    tenant.record_failure("Refund my order", "Refunds must quote the returns policy", USER)
    tenant.learn()

    assert reembed_while_deleting(f"/v1/admin/users/{USER}") == {"examples": 1}
    assert USER not in everything_stored(server, tenant)


def test_a_memory_that_is_deleted_meanwhile_gets_no_vector(services, tenant, reembed_while_deleting):
    deleted, kept = tenant.remember("Prefers tea", USER), tenant.remember("Lives in Ghent", USER)

    reembed_while_deleting(f"/v1/memories/{deleted}")

    with services.core.database.autocommit(tenant.id) as tx:
        assert not embeddings.stale_memories(tx, WordsOnlyEmbedder.model, limit=1)
        (rows,) = memories.changed_since(tx, ScopeKey("default", USER), 0)
    assert {memory.id: indexed.embedding is not None for memory, indexed in rows} == {
        deleted: False,
        kept: True,
    }


def test_a_teachers_memory_is_embedded_with_its_task_again(services, tenant):
    taught = {"kind": "teaching", "task": "Refund an order", "content": "Ask Finance first"}
    tenant.http.post("/v1/agents/default/teacher-artifacts", json=taught).raise_for_status()
    embedder = WordsOnlyEmbedder()

    reembed_tenant(replace(services.core, embedder=embedder), tenant.id)

    with services.core.database.autocommit(tenant.id) as tx:
        ([(_, indexed)],) = memories.changed_since(tx, ScopeKey("default"), 0)
    assert indexed.embedding == pytest.approx(
        embedder.embed(["Refund an order Ask Finance first"])[0], abs=1e-3
    )
