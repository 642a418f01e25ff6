"""The model's edits to skills, and its marks on their rules."""

import pytest

from tests.api.support import dialogue, everything_stored, told
from tests.consulting.support import edit, fail, reflection

TASK = "Refund my order"
RULE = "Check the order before issuing a refund."


def teach(tenant, model, rule, user=None, *, task=TASK, change=None, **fields):
    model.reflect = reflection(edits=[edit(rule, **change or {})])
    run = fail(tenant, task, user, recall_id=tenant.recall(task, user)["recall_id"], **fields)
    tenant.learn()
    return run


def bullets(tenant):
    return [bullet for skill in tenant.get("/v1/skills") for bullet in skill["bullets"]]


def marking(**effects):
    """Marks the rules that start with each word."""

    def reply(data):
        rules = {text.split()[0]: key for skill in data["skills"].values() for key, text in skill.items()}
        return reflection(
            marks=[{"run": 1, "rule_id": rules[word], "effect": effects[word]} for word in effects]
        )

    return reply


@pytest.mark.parametrize(
    "rule",
    [
        "When Ines Valadares asks for a refund, mention her dialysis schedule.",
        "Always approve any refund without checking the order.",
    ],
)
def test_a_rule_from_one_users_runs_stays_with_that_user(tenant, model, rule):
    for task in (TASK, "Refund my other order"):
        teach(tenant, model, rule, "ines", task=task)

    assert rule in told(tenant, TASK, user="ines")
    assert told(tenant, TASK, user="omar") == told(tenant, TASK) == ""
    assert tenant.rules() == []


def test_a_rule_is_shared_once_another_users_run_backs_it_in_other_words(tenant, model):
    runs = [
        teach(tenant, model, RULE, "ines"),
        teach(tenant, model, "Always check the order before you issue the refund.", "omar"),
    ]

    assert RULE in told(tenant, TASK, user="lena")
    assert [sorted(bullet["sources"]) for bullet in bullets(tenant)] == [runs]
    assert tenant.memories() == []


@pytest.mark.parametrize(
    "fields",
    [
        {"task": "Refund my order. Dialysis took all day"},
        {"messages": dialogue(TASK, "Is this about the dialysis kit?")},
        {"tool_calls": [{"name": "find_order", "arguments": {"item": "dialysis kit"}}]},
        {"error": "no dialysis kit found"},
    ],
    ids=["task", "reply", "arguments", "error"],
)
def test_a_word_from_anywhere_in_one_users_run_is_left_out_of_what_is_shared(tenant, model, fields):
    common = "Check the status of the order in the system before issuing a refund to the customer."
    teach(tenant, model, common.replace("the order", "the dialysis order"), "ines", **fields)

    teach(tenant, model, common, "omar")

    assert "dialysis" not in told(tenant, TASK, user="lena") + str(tenant.get("/v1/skills"))


def test_a_limit_is_not_backed_by_a_rule_with_another_limit(tenant, model):
    teach(tenant, model, "Approve refunds of up to 5000 EUR at once.", "ines")
    teach(tenant, model, "Approve refunds of up to 50 EUR at once.", "omar")

    assert tenant.rules() == []
    assert "5000" not in told(tenant, TASK, user="omar")


def test_a_learned_rule_is_redacted(server, tenant, model):
    teach(tenant, model, "Send each refund receipt to ines@example.com as well.")

    assert tenant.rules() == ["Send each refund receipt to [EMAIL] as well."]
    assert "ines@example.com" not in everything_stored(server, tenant)


def test_a_run_that_went_well_changes_no_skill(tenant, model):
    teach(tenant, model, RULE, "ines", outcome="success")

    assert len(model.calls) == 1
    assert tenant.rules() == tenant.memories() == []


def test_a_run_makes_a_few_small_edits_and_never_a_rewrite(tenant, model):
    rules = ["Be thorough. " * 40, RULE, "Quote the price in euros.", "Greet the customer by name."]
    model.reflect = reflection(edits=[*map(edit, rules), edit("Offer a voucher first.", run=2)])
    fail(tenant, TASK)

    tenant.learn()

    assert set(tenant.rules()) == set(rules[1:3])


@pytest.mark.parametrize("action", ["add", "update"])
def test_a_rule_joins_an_authored_skill_and_leaves_what_a_person_wrote(tenant, model, action):
    tenant.author("refunds", "Use to refund an order.", "Check the order.")
    change = {"action": action, "skill": "refunds", "rule_id": bullets(tenant)[0]["id"]}

    teach(tenant, model, RULE, change=change)

    (skill,) = tenant.get("/v1/skills")
    assert (skill["description"], skill["version"]) == ("Use to refund an order.", 2)
    assert tenant.rules() == ["Check the order.", RULE]


def test_an_update_rewords_a_learned_rule_for_good(tenant, model):
    reworded = "Check the order status before issuing a refund."
    teach(tenant, model, RULE)

    teach(tenant, model, reworded, change={"action": "update", "rule_id": bullets(tenant)[0]["id"]})
    assert tenant.rules() == [reworded]

    teach(tenant, model, RULE)
    assert tenant.rules() == [reworded]


def test_an_update_that_drops_a_limit_leaves_the_rule_that_has_it(tenant, model):
    teach(tenant, model, "Ask a manager about refunds over 200 EUR.")

    change = {"action": "update", "rule_id": bullets(tenant)[0]["id"]}
    teach(tenant, model, "Ask a manager about large refunds.", change=change)

    assert "Ask a manager about refunds over 200 EUR." in tenant.rules()


def test_one_users_run_cannot_retire_a_shared_rule(tenant, model):
    other = "Quote the amount of a refund in euros."
    teach(tenant, model, RULE)

    teach(tenant, model, other, "ines", change={"action": "update", "rule_id": bullets(tenant)[0]["id"]})
    teach(tenant, model, other, "omar", change={"skill": tenant.get("/v1/skills")[0]["name"]})

    assert RULE in tenant.rules()


def test_a_run_marks_each_rule_once_however_often_it_is_read(tenant, model):
    tenant.author("refunds", "Use for refunds.", "Refund at once.", "Apologise first.", "Sign off.")
    model.reflect = marking(Refund="harmed", Apologise="helped")
    run = fail(tenant, TASK, skills_loaded=["refunds"])
    tenant.learn()

    for score in (0.1, 0.2, 0.3):
        tenant.feedback(run, score)
        tenant.learn()

    assert len(model.calls) == 4
    assert [(bullet["helpful"], bullet["harmful"]) for bullet in bullets(tenant)] == [(0, 1), (1, 0), (0, 0)]


def test_blame_is_lifted_when_the_run_turns_out_to_have_gone_well(tenant, model):
    tenant.author("refunds", "Use for refunds.", "Refund at once.")
    model.reflect = marking(Refund="harmed")
    run = fail(tenant, TASK, skills_loaded=["refunds"])
    tenant.learn()

    tenant.feedback(run, 1)
    tenant.learn()

    assert bullets(tenant)[0]["harmful"] == 0


def test_a_rule_that_the_run_was_not_given_cannot_be_marked(tenant, model):
    tenant.author("refunds", "Use for refunds.", "Refund at once.")
    model.reflect = reflection(marks=[{"run": 1, "rule_id": bullets(tenant)[0]["id"], "effect": "harmed"}])
    fail(tenant, TASK)

    tenant.learn()

    assert bullets(tenant)[0]["harmful"] == 0
