"""What each op does to recall, and what holds it back."""

import pytest

from tests.api.packs_support import (
    CLOSING,
    HANDBOOK,
    NO_OPS,
    ONE_OF_EACH,
    PAIRS,
    active,
    backdate,
    configure,
    give_feedback,
    graph,
    help_together,
    ops_in_force,
    packs,
    run,
    suppress,
    teach,
    two_chances_for_each_op,
)
from tests.api.support import recalled, served, told


def test_a_merge_waits_for_feedback_and_then_serves_one_block_for_two(tenant):
    parents = [tenant.remember(text) for text in CLOSING]
    tenant.record("Say hello", outcome="success")
    tenant.learn()
    assert len(recalled(tenant, CLOSING[0])) == 2

    give_feedback(tenant)
    tenant.learn()

    (memory,) = tenant.recall(CLOSING[0])["memories"]
    (node,) = (node for node in graph(tenant)["nodes"] if "compactedFrom" in node)
    assert (memory["id"], memory["content"], node["compactedFrom"]) == (node["id"], CLOSING[1], parents[::-1])
    edges = {(edge["source"], edge["target"]) for edge in graph(tenant)["edges"]}
    assert edges == {edge for parent in parents for edge in ((parent, node["id"]), (node["id"], parent))}


def test_a_merge_of_skills_loses_no_rule_and_stops_as_soon_as_a_parent_changes(tenant):
    shared = ("Confirm the order number.", "Refund to the original card.")
    bullets = [*({"content": rule} for rule in shared), {"content": "Apologise once.", "section": "notes"}]
    tenant.author("refunds", "Use to refund an order.", bullets=bullets)
    tenant.author("order-refunds", "Use when refunding an order.", *shared)
    give_feedback(tenant)
    tenant.learn()
    instructions = told(tenant, "Refund my order")
    assert [instructions.count(rule) for rule in (*shared, "Apologise once.")] == [1, 1, 1]

    tenant.author("refunds", "Use to refund an order.", "Offer store credit first.")

    assert sorted(served(tenant, "Refund my order")) == ["order-refunds", "refunds"]
    tenant.learn()
    assert ops_in_force(tenant) == NO_OPS


def test_rivals_are_never_merged(tenant):
    rivals = [
        (
            "Backups are enabled for the staging database.",
            "Backups are now disabled for the staging database.",
        ),
        ("Alice reports to Bob.", "Bob reports to Alice."),
        ("Refunds take 5 business days.", "Refunds take 10 business days."),
    ]
    for pair in rivals:
        for text in pair:
            tenant.remember(text)
    give_feedback(tenant)

    tenant.learn()

    assert all(set(pair) <= set(recalled(tenant, pair[0])) for pair in rivals)


def test_a_split_waits_for_feedback_and_then_serves_only_the_relevant_part(tenant):
    tenant.remember(HANDBOOK)
    tenant.learn()
    assert recalled(tenant, "Where can a visitor park a car?") == [HANDBOOK]

    give_feedback(tenant)
    tenant.learn()

    parking, passwords = (
        told(tenant, q) for q in ("Where can a visitor park a car?", "I forgot my password")
    )
    assert ("marked bays" in parking, "login portal" in parking) == (True, False)
    assert ("marked bays" in passwords, "login portal" in passwords) == (False, True)


def test_blocks_that_helped_together_are_served_together_once_the_gate_opens(tenant):
    configure(tenant, connect_after_interactions=3)
    visas, hotels = PAIRS[0]
    for text in PAIRS[0]:
        tenant.remember(text)
    help_together(tenant, PAIRS[0])
    tenant.learn()
    assert recalled(tenant, "Who handles visa applications?") == [visas]

    tenant.record("Say hello")
    tenant.learn()

    assert recalled(tenant, "Who handles visa applications?") == [visas, hotels]


def test_strength_and_connections_fade_with_disuse(server, tenant):
    def scores():
        return [memory["score"] for memory in tenant.recall("Who handles visa applications?")["memories"]]

    for text in PAIRS[0]:
        tenant.remember(text)
    (cold,) = scores()
    help_together(tenant, PAIRS[0], times=3)
    tenant.learn()
    fresh, _ = scores()

    backdate(server, tenant, "recalls", "labelled_at", days=120)
    tenant.learn()

    (faded,) = scores()
    assert cold < faded < fresh


def test_a_skill_that_several_users_object_to_is_pruned_until_it_is_rewritten(tenant):
    tenant.author("fax", "Use to send a fax.", "Dial 9 first.")
    for user in "abc":
        tenant.feedback(run(tenant, "Send a fax", user), 0)
    tenant.learn()
    assert served(tenant, "Send a fax") == []

    tenant.author("fax", "Use to send a fax.", "Dial 0 first.")
    tenant.learn()

    assert served(tenant, "Send a fax") == ["fax"]


@pytest.mark.parametrize("shield", ["pin", "approval"])
def test_a_pinned_or_approved_skill_is_never_pruned(tenant, shield):
    skill_id = tenant.author("fax", "Use to send a fax.", "Dial 9 first.")["skill_id"]
    if shield == "pin":
        tenant.post(f"/v1/skills/{skill_id}/pin", {})
        suppress(tenant, "fax")
    else:
        teach(tenant, kind="approval", block_id="fax")
    for user in "abc":
        tenant.feedback(run(tenant, "Send a fax", user), 0)

    tenant.learn()

    assert (served(tenant, "Send a fax"), ops_in_force(tenant)) == (["fax"], NO_OPS)


def test_under_propose_only_a_pack_withholds_only_what_an_operator_suppresses(tenant):
    two_chances_for_each_op(tenant)
    configure(tenant, paused=False, governance_mode="propose_only")
    suppress(tenant, "fax")
    tenant.learn()

    give_feedback(tenant)
    tenant.learn()

    assert ops_in_force(tenant) | {"connect": 0} == NO_OPS | {"prune": 1}
    assert "telex" in served(tenant, "Book a squash court")


def test_each_op_is_capped_at_one_a_cycle_is_disabled_by_zero_and_accumulates(tenant):
    two_chances_for_each_op(tenant)
    configure(tenant, paused=False, **{f"{name}_cap": 0 for name in NO_OPS})
    tenant.learn()
    assert ops_in_force(tenant) == NO_OPS

    configure(tenant, **{f"{name}_cap": 1 for name in NO_OPS})
    for cycles in (1, 2):
        tenant.learn()
        assert active(tenant)["structural_ops"] == ONE_OF_EACH
        assert ops_in_force(tenant) == dict.fromkeys(NO_OPS, cycles)

    assert tenant.http.patch("/v1/agents/default/settings", json={"merge_cap": 2}).status_code == 422


def test_suppressions_that_the_cap_holds_back_get_cycles_of_their_own(tenant):
    configure(tenant, paused=True)
    texts = [*PAIRS[0], PAIRS[1][0]]
    for text in texts:
        suppress(tenant, tenant.remember(text))
    configure(tenant, paused=False)

    tenant.learn()

    assert [recalled(tenant, text) for text in texts] == [[], [], []]
    assert [pack["structural_ops"]["prune"] for pack in packs(tenant)] == [1, 1, 1, 0]
