import pytest

from tests.api.support import told

TASK = "Refund my order"


@pytest.fixture(autouse=True)
def _refunds_skill(tenant):
    tenant.author("refunds", "Use when a customer asks for a refund.", "Verify identity.")


def credit(tenant):
    """The skill's uses and success rate, once learning has caught up."""
    tenant.learn()
    skill = tenant.get("/v1/skills/refunds")
    return skill["uses"], pytest.approx(skill["success_rate"])


def run_with_recall(tenant, user=None, **fields):
    return tenant.record(TASK, user, recall_id=tenant.recall(TASK, user)["recall_id"], **fields)


def test_a_recall_earns_credit_from_one_run_only(tenant):
    recall_id = tenant.recall(TASK, "ines")["recall_id"]
    for _ in range(5):
        tenant.record(TASK, "ines", recall_id=recall_id, outcome="success")

    assert credit(tenant) == (1, 2 / 3)
    assert tenant.get("/v1/skills/refunds")["bullets"][0]["used"] == 1


def test_a_recall_earns_no_credit_from_another_agent_or_user(tenant):
    recall_id = tenant.recall(TASK, "ines")["recall_id"]
    for user, agent in [("omar", "default"), (None, "default"), ("ines", "other")]:
        tenant.record(TASK, user, agent, recall_id=recall_id, outcome="failure")
    tenant.learn("other")
    assert credit(tenant) == (0, None)

    tenant.record(TASK, "ines", recall_id=recall_id, outcome="success")
    assert credit(tenant) == (1, 2 / 3)


def test_a_loaded_skill_earns_credit_without_a_recall(tenant):
    tenant.record(TASK, skills_loaded=["refunds", "refunds", "unknown"], outcome="success")

    assert credit(tenant) == (1, 2 / 3)


def test_a_run_with_no_signal_is_a_use_but_not_a_sample(tenant):
    run_with_recall(tenant)

    assert credit(tenant) == (1, None)


@pytest.mark.parametrize(
    "signals",
    [
        {"outcome": "failure", "metadata": {"verification": {"passed": True}}},
        {"outcome": "success", "verification": {"passed": False}},
    ],
    ids=["metadata is never a signal", "verification outranks the outcome"],
)
def test_a_run_that_only_claims_success_counts_as_failed(tenant, signals):
    episode_id = run_with_recall(tenant, **signals)

    assert credit(tenant) == (1, 1 / 3)
    assert tenant.episode(episode_id)["learning"]["reward"] == 0


def test_later_feedback_replaces_the_earlier_signal(tenant):
    episode_id = run_with_recall(tenant, outcome="success")
    assert credit(tenant) == (1, 2 / 3)

    tenant.feedback(episode_id, 0)

    assert credit(tenant) == (1, 1 / 3)


def test_a_bare_score_keeps_the_earlier_correction(tenant):
    episode_id = run_with_recall(tenant, "ines")
    tenant.feedback(episode_id, 0, correction="Use depot B")

    tenant.feedback(episode_id, 0.2)

    assert credit(tenant) == (1, 1.2 / 3)
    assert tenant.episode(episode_id)["feedback"]["correction"] == "Use depot B"
    assert "Use depot B" in told(tenant, TASK, user="ines")
