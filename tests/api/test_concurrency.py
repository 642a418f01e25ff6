from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.api.support import at_once, episode_count, everything_stored, recalled
from tests.server import serving


@pytest.fixture(scope="module")
def replica(server):
    """A second API process on the same Postgres and Temporal, short of connections."""
    with serving(server.home, AFTERWIT_WORKER_ENABLED="false", AFTERWIT_DB_POOL_SIZE="2") as running:
        yield running


@contextmanager
def through(server, tenant):
    with server.client(tenant.key) as http:
        yield replace(tenant, http=http)


@pytest.fixture
def recall_id(tenant):
    tenant.author("refunds", "Use for refunds.", "Verify identity.")
    return tenant.recall("refund")["recall_id"]


def test_simultaneous_uploads_of_one_run_store_and_credit_it_once(tenant, recall_id):
    run = {"idempotency_key": "turn-1", "recall_id": recall_id, "skills_loaded": ["refunds"]}

    replies = at_once(lambda _: tenant.post("/v1/episodes", run), range(10))

    assert len({reply["episode_id"] for reply in replies}) == 1
    assert sum(reply["reflection_scheduled"] for reply in replies) == 1
    assert tenant.learn()["learned"] == tenant.get("/v1/skills/refunds")["uses"] == 1


def test_simultaneous_copies_of_one_feedback_count_once(tenant, recall_id):
    episode_id = tenant.record("Refund my order", "ines")
    credited = tenant.record("Refund my order", recall_id=recall_id)

    at_once(lambda _: tenant.feedback(credited, 1), range(10))
    at_once(lambda _: tenant.feedback(episode_id, 0, correction="Refund as store credit"), range(10))
    tenant.learn()

    skill = tenant.get("/v1/skills/refunds")
    assert (skill["uses"], skill["success_rate"]) == (1, pytest.approx(2 / 3))
    assert tenant.memories(include_history=True) == ["Refund as store credit"]


def test_simultaneous_saves_of_one_memory_leave_one(tenant):
    ids = at_once(lambda _: tenant.remember("Ines likes tea", "ines"), range(10))

    assert [memory["id"] for memory in tenant.get("/v1/memories", include_history=True)] == [*set(ids)]


def test_simultaneous_first_memories_of_a_new_user_are_all_recalled(tenant):
    contents = {f"Has locker {number}" for number in range(8)}

    at_once(lambda content: (tenant.remember(content, "ines"), tenant.recall("locker", "ines")), contents)

    assert set(recalled(tenant, "locker", user="ines")) == contents


def test_racing_replacements_leave_one_current_memory_and_one_chain(tenant):
    porto = tenant.remember("Lives in Porto", "ines")
    cities = ("Ghent", "Lyon", "Turin", "Graz")

    ids = at_once(lambda city: tenant.remember(f"Lives in {city}", "ines", replaces=porto), cities)

    successors = {
        each["id"]: each["superseded_by"] for each in tenant.get("/v1/memories", include_history=True)
    }
    chain = [porto]
    while successors[chain[-1]]:
        chain.append(successors[chain[-1]])
    assert sorted(chain[1:]) == sorted(ids)
    assert [memory["id"] for memory in tenant.get("/v1/memories")] == chain[-1:]


def test_simultaneous_creations_of_one_skill_make_one_version(tenant):
    changes = at_once(lambda _: tenant.author("refunds", "Use for refunds.", "Verify identity."), range(6))

    assert sorted(change["status"] for change in changes) == ["applied"] + ["unchanged"] * 5
    assert {change["version"] for change in changes} == {1}


def test_batches_that_overlap_in_opposite_orders_both_succeed(tenant):
    items = [{"scope": {"user_id": f"u{n}"}, "idempotency_key": "k", "content": "Tea"} for n in range(40)]

    for path, ids in [("episodes", "episode_ids"), ("memories", "memory_ids")]:
        requests = [(f"/v1/{path}:batch", batch) for batch in (items, items[::-1])]
        forwards, backwards = at_once(lambda request: tenant.post(*request), requests)
        assert forwards[ids] == backwards[ids][::-1]


def test_saves_spread_over_two_processes_leave_one_memory(replica, tenant):
    with through(replica, tenant) as second:
        ids = at_once(lambda door: door.remember("Prefers aisle seats", "ines"), [tenant, second] * 10)

    assert [memory["id"] for memory in tenant.get("/v1/memories", include_history=True)] == [*set(ids)]


def test_a_write_through_one_process_is_recalled_at_once_through_another(replica, tenant):
    porto = tenant.remember("Lives in Porto", "ines")

    with through(replica, tenant) as second:
        assert recalled(second, "where does she live", user="ines") == ["Lives in Porto"]
        tenant.remember("Lives in Ghent", "ines", replaces=porto)
        assert recalled(second, "where does she live", user="ines") == ["Lives in Ghent"]


def test_tenants_that_share_ids_and_two_connections_never_mix(server, replica):
    tenants = {"amber": replica.new_tenant(), "birch": replica.new_tenant()}

    def record(run):
        mark, number = run
        rule = f"Labels must show the {mark} logo"
        tenants[mark].record_failure(
            f"Print {mark} label {number}", rule, "ines", idempotency_key=str(number)
        )

    with tenants["amber"].http, tenants["birch"].http:
        at_once(record, [(mark, number) for number in range(50) for mark in tenants])

        for mark, other in [("amber", "birch"), ("birch", "amber")]:
            tenant = tenants[mark]
            assert tenant.learn()["learned"] == episode_count(tenant) == 50
            assert recalled(tenant, "Print a label", user="ines") == [f"Labels must show the {mark} logo"]
            assert other not in everything_stored(server, tenant)
