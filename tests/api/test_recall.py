import pytest

from tests.api.support import recalled, served, told

FACTS = [
    "Refunds take five days",
    "Invoices go to the Lisbon office",
    "Part ZX-4471 is discontinued",
    "Доставка идёт на склад в Казани",
    "配送先は大阪の倉庫です",
]


@pytest.fixture
def informed(tenant):
    tenant.post("/v1/memories:batch", [{"content": fact} for fact in FACTS])
    tenant.author("refunds", "Use when a customer asks for a refund.", "Verify the order first.")
    tenant.author("deploys", "Use when releasing a service to production.", "Run the smoke tests.")
    return tenant


def test_a_new_agent_is_told_nothing(tenant):
    recall = tenant.post("/v1/recall", {"query": ""})

    assert recall.pop("recall_id").startswith("rec_")
    assert recall == {
        "instructions": "",
        "skills": [],
        "skill_index": [],
        "memories": [],
        "profile": None,
        "holdout": False,
    }


@pytest.mark.parametrize(
    ("query", "fact"), [("ZX-4471", FACTS[2]), ("доставка склад", FACTS[3]), ("配送先はどこ", FACTS[4])]
)
def test_a_memory_is_found_by_its_words_in_any_script(informed, query, fact):
    assert recalled(informed, query)[0] == fact


def test_memories_and_skills_are_found_by_meaning_with_no_word_in_common(informed):
    assert recalled(informed, "when do I get my money back")[0] == "Refunds take five days"
    assert served(informed, "I want my money back") == ["refunds"]


def test_an_unrelated_query_finds_nothing(informed):
    assert told(informed, "how tall do sunflowers grow") == ""


def test_instructions_hold_the_rules_then_the_memories_and_do_not_vary(informed):
    instructions = told(informed, "refund this order")

    parts = ["## Learned skills", "### refunds", "- Verify the order first.", "## Memory", "- [fact] Refunds"]
    assert sorted(parts, key=instructions.index) == parts
    assert told(informed, "refund this order") == instructions


def test_skills_past_the_limit_are_listed_without_their_rules(informed):
    recall = informed.recall("refund this order", max_skills=0, max_memories=0)

    assert (recall["skills"], recall["memories"]) == ([], [])
    assert [(skill["name"], skill["bullets"]) for skill in recall["skill_index"]] == [("refunds", None)]
    assert recall["instructions"].startswith("## Other learned skills")


def test_a_user_is_told_their_own_memories_and_the_agents(tenant):
    tenant.remember("Parcels leave at noon")
    tenant.remember("Parcels go to Porto", "ines")
    tenant.remember("Parcels go to Amman", "omar")
    tenant.remember("Parcels are weighed", "ines", agent="other")

    assert set(recalled(tenant, "parcels", user="ines")) == {"Parcels leave at noon", "Parcels go to Porto"}
    assert recalled(tenant, "parcels") == ["Parcels leave at noon"]


def test_a_preference_is_recalled_whatever_the_query(tenant):
    tenant.remember("Uses metric units", "ines", kind="preference")

    assert recalled(tenant, "write a birthday poem", user="ines") == ["Uses metric units"]


def test_nothing_is_recalled_as_of_a_time_before_it_existed(informed):
    informed.remember("Prefers refunds as store credit", "ines", kind="preference")

    now, then = (informed.recall("refund", "ines", as_of=as_of) for as_of in (None, "2020-01-01T00:00:00Z"))

    assert all(now[part] for part in ("instructions", "skills", "memories"))
    assert not any(then[part] for part in ("instructions", "skills", "skill_index", "memories", "profile"))


def test_a_skill_is_recalled_as_it_stood_at_the_time(informed):
    first = informed.get("/v1/skills/refunds")
    informed.author("refunds", first["description"], "Ask a manager first.")

    then = informed.recall("refund this order", as_of=first["updated_at"])

    assert [skill["version"] for skill in then["skills"]] == [1]
    assert "Verify the order first." in then["instructions"]
    assert "Ask a manager first." in told(informed, "refund this order")
