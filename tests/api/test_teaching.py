import pytest

from tests.api.packs_support import AGENT, active, backdate, graph, suppress, teach, withdraw
from tests.api.support import recalled, served

GUIDANCE, QUERY = "Offer store credit before a refund.", "The customer wants a refund"


def artifacts(tenant):
    return tenant.get(f"{AGENT}/teacher-artifacts")


def test_guidance_is_served_at_once_enters_the_next_pack_and_can_be_withdrawn(tenant):
    artifact = teach(tenant, GUIDANCE)
    assert recalled(tenant, QUERY) == [GUIDANCE]
    tenant.learn()
    assert [(node["id"], node["kind"]) for node in graph(tenant)["nodes"]] == [
        (artifact["memory_id"], "teacher")
    ]

    withdraw(tenant, artifact)

    assert (recalled(tenant, QUERY), artifacts(tenant)) == ([], [])
    teach(tenant, GUIDANCE)
    assert recalled(tenant, QUERY) == [GUIDANCE]


def test_the_same_guidance_again_is_one_artifact_made_fresh_which_ranks_higher(server, tenant):
    first = teach(tenant, GUIDANCE)
    backdate(server, tenant, "teacher_artifacts", "observed_at", days=30)
    backdate(server, tenant, "memories", "valid_from", days=30)
    assert [each["freshness"] for each in artifacts(tenant)] == [0.5]
    (stale,) = tenant.recall(QUERY)["memories"]

    teach(tenant, f"  {GUIDANCE.upper()}")

    assert [(each["id"], each["freshness"]) for each in artifacts(tenant)] == [(first["id"], 1)]
    (fresh,) = tenant.recall(QUERY)["memories"]
    assert (fresh["id"], fresh["score"] > stale["score"]) == (stale["id"], True)


def test_guidance_whose_memory_was_replaced_is_served_when_it_is_given_again(tenant):
    tenant.remember("Badges are blue.", replaces=teach(tenant, GUIDANCE)["memory_id"])

    teach(tenant, GUIDANCE)

    assert recalled(tenant, QUERY) == [GUIDANCE]


@pytest.mark.parametrize("reversal", ["withdrawal", "approval"])
def test_a_suppression_holds_until_it_is_reversed(tenant, reversal):
    tenant.author("refunds", "Use for refunds.", "Verify identity.")
    artifact = suppress(tenant, "refunds")
    teach(tenant, "Refunds have moved to the portal.", block_id="refunds")
    tenant.learn()
    assert (served(tenant, QUERY), active(tenant)["ops"][0]["reason"]) == ([], "suppressed")

    if reversal == "withdrawal":
        withdraw(tenant, artifact)
    else:
        teach(tenant, kind="approval", block_id="refunds")
    tenant.learn()

    assert served(tenant, QUERY) == ["refunds"]


def test_guidance_can_be_about_only_this_agents_shared_blocks(tenant):
    foreign = tenant.author("refunds", "Use for refunds.", "Verify identity.", agent="other")["skill_id"]

    for block_id in (foreign, tenant.remember("Likes tea.", "ines"), "unknown"):
        body = {"kind": "suppression", "block_id": block_id}
        assert tenant.http.post(f"{AGENT}/teacher-artifacts", json=body).status_code == 404
