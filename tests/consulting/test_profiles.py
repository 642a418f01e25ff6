from tests.consulting.support import catch_up, deciding, decision, reason_for_waiting
from tests.scripted_model import Hang

PROFILE = "/v1/profiles/default/ines"
LONG = [f"Wants {topic} reports " + "kept plain and brief, " * 35 for topic in ("sales", "travel")]
CARD = "Wants sales and travel reports plain and brief"


def prefer(tenant, *contents):
    for content in contents:
        tenant.remember(content, "ines", kind="preference")


def test_a_short_profile_is_the_users_own_words_and_theirs_alone(tenant, model):
    prefer(tenant, "Prefers aisle seats", "Prefers invoices as PDF")
    tenant.remember("Lives in Ghent", "ines")

    tenant.learn()

    recall = tenant.recall("anything", "ines")
    assert recall["profile"] == tenant.get(PROFILE)["card"] == "Prefers invoices as PDF; Prefers aisle seats"
    assert recall["instructions"].count("aisle") == 1
    assert tenant.recall("anything", "omar")["profile"] is None
    assert tenant.http.get("/v1/profiles/default/omar").status_code == 404
    assert model.shown("profile") == []


def test_a_profile_is_withheld_from_the_moment_that_a_preference_changes(tenant, model):
    prefer(tenant, "Prefers contact by phone")
    tenant.learn()
    model.reconcile = held = Hang(then={"decisions": [decision(2, "supersede", 1)]})

    prefer(tenant, "Prefers contact by email, never phone")

    assert tenant.recall("contact", "ines")["profile"] is None
    assert (tenant.get(PROFILE)["card"], tenant.get(PROFILE)["stale"]) == ("", True)
    held.release()
    tenant.learn()
    recall = tenant.recall("contact", "ines")
    assert recall["profile"] == "Prefers contact by email, never phone"
    assert "by phone" not in str(recall)


def test_a_long_profile_is_condensed_once(tenant, model):
    model.profile = {"card": CARD}
    prefer(tenant, *LONG)
    tenant.learn()

    tenant.remember("Lives in Ghent", "ines")
    tenant.learn()

    assert tenant.recall("anything", "ines")["profile"] == CARD
    assert len(model.shown("profile")) == 1


def test_a_card_that_says_what_no_preference_does_is_never_served(tenant, model):
    model.profile = {"card": f"{CARD}, within 900 words"}
    prefer(tenant, *LONG)

    assert "profile" in reason_for_waiting(tenant)
    recall = tenant.recall("anything", "ines")
    assert (recall["profile"], len(recall["memories"])) == (None, 2)

    model.profile = {"card": CARD}
    catch_up(tenant)
    assert tenant.get(PROFILE)["card"] == CARD


def test_a_memory_said_again_while_the_profile_is_condensed_is_compared_again(tenant, model):
    model.profile = held = Hang(then={"card": CARD})
    said = [("preference", LONG[0]), ("preference", LONG[1]), ("fact", "Is on the Basic plan")]
    batch = [{"scope": {"user_id": "ines"}, "kind": kind, "content": content} for kind, content in said]
    tenant.post("/v1/memories:batch", batch)
    tenant.post("/v1/agents/default/reflect")
    assert held.reached.wait(60)

    tenant.remember("Is on the Pro plan", "ines")
    tenant.remember("Is on the Basic plan", "ines")
    model.reconcile = deciding("supersede", ["plan"])
    held.release()
    tenant.learn()

    compared = {each["text"] for each in model.shown("reconcile")[1]["memories"] if each["new"]}
    assert compared == {"Is on the Pro plan", "Is on the Basic plan"}
    assert tenant.memories(kind="fact") == ["Is on the Basic plan"]


def test_a_user_with_only_facts_has_an_empty_profile_that_is_not_served(tenant, model):
    tenant.remember("Lives in Ghent", "ines")

    tenant.learn()

    assert tenant.get(PROFILE)["card"] == ""
    assert tenant.recall("Ghent", "ines")["profile"] is None
