from tests.api.support import everything_stored, told
from tests.api.trials_support import configure
from tests.consulting.support import chat, deciding, noting_each_task
from tests.scripted_model import Hang

LONG = [f"Wants {topic} reports " + "kept plain and brief, " * 35 for topic in ("sales", "travel")]


def test_an_approved_memory_is_reconciled(tenant, model):
    model.reconcile = deciding("supersede", about=["plan"])
    tenant.remember("Ines is on the Basic plan", "ines")
    configure(tenant, governance_mode="propose_only")
    held = tenant.remember("Ines is on the Pro plan", "ines")
    tenant.learn()
    assert tenant.memories() == ["Ines is on the Basic plan"]

    tenant.post(f"/v1/memories/{held}/approve")
    tenant.learn()

    assert tenant.memories() == ["Ines is on the Pro plan"]


def test_a_deleted_memory_leaves_the_profile_at_once(server, tenant):
    coeliac = tenant.remember("Has coeliac disease", "ines", kind="preference")
    tenant.remember("Prefers email", "ines", kind="preference")
    tenant.learn()
    assert "coeliac" in tenant.recall("Hello", "ines")["profile"]

    tenant.http.delete(f"/v1/memories/{coeliac}").raise_for_status()

    assert "coeliac" not in told(tenant, "Hello", user="ines") + everything_stored(server, tenant)
    tenant.learn()
    assert tenant.recall("Hello", "ines")["profile"] == "Prefers email"


def test_what_the_model_extracts_waits_for_review_and_stays_refused(tenant, model):
    configure(tenant, governance_mode="propose_only")
    model.reflect = noting_each_task
    episode_id = chat(tenant, "I need a standing desk")
    tenant.learn()
    [held] = tenant.get("/v1/memories", status="pending")

    tenant.http.delete(f"/v1/memories/{held['id']}").raise_for_status()
    tenant.feedback(episode_id, 0)
    tenant.learn()

    assert len(model.shown("reflect")) == 2
    assert tenant.memories() == tenant.memories(status="pending") == []


def test_a_memory_deleted_while_the_profile_is_condensed_does_not_enter_it(server, tenant, model):
    model.profile = held = Hang(then={"card": "Wants sales and travel reports plain and brief"})
    batch = [{"scope": {"user_id": "ines"}, "kind": "preference", "content": content} for content in LONG]
    _, travel = tenant.post("/v1/memories:batch", batch)["memory_ids"]
    tenant.post("/v1/agents/default/reflect")
    assert held.reached.wait(60)

    tenant.http.delete(f"/v1/memories/{travel}")
    held.release()
    tenant.learn()

    assert "travel" not in everything_stored(server, tenant)
    assert tenant.recall("reports", "ines")["profile"] == LONG[0].strip()
