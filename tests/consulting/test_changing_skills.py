"""A reviewer changes a skill that the model is learning about."""

from tests.consulting.support import catch_up, edit, fail, reflection

TASK, RULE = "Refund my order", "Check the order's status before refunding it."


def test_an_edit_to_a_skill_that_was_deleted_during_the_call_is_dropped(tenant, model):
    skill_id = tenant.author("refunds", "Refunding orders", "Issue the refund")["skill_id"]

    def reply(data):
        tenant.http.delete(f"/v1/skills/{skill_id}")
        return reflection(edits=[edit(RULE, skill="refunds")])

    model.reflect = reply
    fail(tenant, TASK, recall_id=tenant.recall(TASK)["recall_id"])
    catch_up(tenant)

    assert (len(model.shown("reflect")), tenant.runtime()["last_failure"]) == (1, None)
    assert tenant.rules() == []


def test_what_was_learned_about_the_tenants_skill_takes_nothing_from_a_later_override(tenant, model):
    tenant.author("refunds", "Refunding orders", "Issue the refund", agent="*")
    model.reflect = reflection(edits=[edit(RULE, skill="refunds")])
    episode_id = fail(tenant, TASK, "ines", recall_id=tenant.recall(TASK, "ines")["recall_id"])
    catch_up(tenant)
    assert tenant.memories() == [RULE]
    tenant.author("refunds", "Refunding orders", "Offer store credit")

    tenant.feedback(episode_id, 0)
    catch_up(tenant)

    assert tenant.rules() == ["Offer store credit"]
