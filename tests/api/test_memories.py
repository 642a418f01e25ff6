import pytest

from tests.api.support import complaint, pages, recalled


def history(tenant, **filters):
    """Oldest first."""
    found = tenant.get("/v1/memories", include_history=True, **filters)
    return sorted(found, key=lambda memory: memory["valid_from"])


def test_a_long_memory_reads_back_whole(tenant):
    padding = "The driver waits by the side entrance. " * 20
    content = f"{padding}The gate code is 4471. {padding}".strip()
    tenant.remember(content, "ines")

    assert tenant.memories() == [content]
    assert content in tenant.recall("what is the gate code", "ines")["instructions"]


@pytest.mark.parametrize("content", ["x" * 4001, "", " \n "], ids=["too long", "empty", "blank"])
def test_content_that_cannot_be_kept_is_refused(tenant, content):
    assert "content" in complaint(tenant.http.post("/v1/memories", json={"content": content}))
    assert tenant.memories() == []


def test_a_repeat_keeps_one_memory_and_its_id(tenant):
    said = ["The staging database is read-only"] * 3 + ["the staging  database is READ-ONLY"]

    ids = {tenant.remember(content) for content in said}

    assert [(memory["id"], memory["content"]) for memory in history(tenant)] == [(*ids, said[0])]


def test_facts_that_are_alike_both_stay_current(tenant):
    tenant.remember("Allergic to peanuts", "ines")
    tenant.remember("Allergic to shellfish", "ines")

    assert tenant.memories() == ["Allergic to shellfish", "Allergic to peanuts"]
    assert len(recalled(tenant, "what is she allergic to", user="ines")) == 2


def test_a_fact_said_again_after_a_rival_is_the_newest_word(tenant):
    for plan in ("Basic", "Pro", "Basic"):
        tenant.remember(f"Ines is on the {plan} plan", "ines")

    instructions = tenant.recall("which plan is Ines on", "ines")["instructions"]

    assert instructions.index("Basic plan") < instructions.index("Pro plan")
    assert [memory["content"].split()[-2] for memory in history(tenant)] == ["Basic", "Pro", "Basic"]


def test_replacements_form_a_dated_chain(tenant):
    memory_id = None
    for plan in ("Basic plan", "Pro plan", "Basic plan"):
        memory_id = tenant.remember(plan, "ines", replaces=memory_id)

    first, second, third = history(tenant)

    assert (first["superseded_by"], first["invalid_at"]) == (second["id"], second["valid_from"])
    assert (second["superseded_by"], second["invalid_at"]) == (third["id"], third["valid_from"])
    assert (third["id"], third["invalid_at"]) == (memory_id, None)
    assert tenant.memories() == recalled(tenant, "which plan", user="ines") == ["Basic plan"]


def test_a_retried_replacement_changes_nothing(tenant):
    porto = tenant.remember("Lives in Porto", "ines")
    cities = ("Ghent", "Lyon", "Turin")
    ids = [tenant.remember(f"Lives in {city}", "ines", replaces=porto) for city in cities]
    before = history(tenant)

    assert [tenant.remember(f"Lives in {city}", "ines", replaces=porto) for city in cities] == ids
    assert history(tenant) == before


def test_a_replacement_dated_earlier_goes_to_history_once(tenant):
    ghent = tenant.remember("Lives in Ghent", "ines", valid_from="2024-01-01T00:00:00Z")
    for _ in range(2):
        tenant.remember("Lives in Porto", "ines", valid_from="2020-01-01T00:00:00Z", replaces=ghent)

    assert tenant.memories() == ["Lives in Ghent"]
    assert tenant.memories(as_of="2022-01-01T00:00:00Z") == ["Lives in Porto"]


@pytest.mark.parametrize("as_replacement", [False, True])
def test_a_repeat_with_an_earlier_date_holds_from_that_date(tenant, as_replacement):
    replaces = tenant.remember("Plan is Basic", "ines") if as_replacement else None
    memory_id = tenant.remember("Plan is Pro", "ines", valid_from="2999-01-01T00:00:00Z", replaces=replaces)

    assert tenant.remember("Plan is Pro", "ines", replaces=replaces) == memory_id
    assert memory_id in [memory["id"] for memory in tenant.recall("which plan", "ines")["memories"]]


@pytest.mark.parametrize("as_replacements", [False, True])
def test_an_earlier_repeat_does_not_undo_what_was_said_later(tenant, as_replacements):
    memory_id = None
    for plan, year in [("Basic", 2020), ("Pro", 2022), ("Basic", 2024)]:
        dated = {"valid_from": f"{year}-01-01T00:00:00Z", "replaces": memory_id if as_replacements else None}
        memory_id = tenant.remember(f"Ines is on plan {plan}", "ines", **dated)

    for year in (2020, 2018, 2018):
        assert (
            tenant.remember("Ines is on plan Basic", "ines", valid_from=f"{year}-01-01T00:00:00Z")
            == memory_id
        )

    assert [(memory["content"].split()[-1], memory["valid_from"][:4]) for memory in history(tenant)] == [
        ("Basic", "2018"),
        ("Basic", "2020"),
        ("Pro", "2022"),
        ("Basic", "2024"),
    ]
    assert tenant.memories(as_of="2019-01-01T00:00:00Z") == ["Ines is on plan Basic"]
    assert len(tenant.memories(as_of="2021-01-01T00:00:00Z")) == 1


def test_a_user_can_replace_only_their_own_memories(tenant):
    everyones = tenant.remember("The return window is 30 days")
    omars = tenant.remember("The return window is 60 days", "omar")

    def replace(memory_id):
        memory = {"scope": {"user_id": "ines"}, "content": "It is 90 days", "replaces": memory_id}
        return tenant.http.post("/v1/memories", json=memory).status_code

    assert [replace(everyones), replace(omars), replace("mem_unknown")] == [409, 404, 404]
    assert tenant.memories() == ["The return window is 60 days", "The return window is 30 days"]


@pytest.mark.parametrize(
    ("as_of", "city"),
    [
        ("2024-06-01T11:59:59Z", "Porto"),
        ("2024-06-01T06:59:59-05:00", "Porto"),
        ("2024-06-01T12:00:00Z", "Ghent"),
        ("2024-06-01T07:00:00-05:00", "Ghent"),
    ],
)
def test_as_of_gives_what_held_at_that_instant_in_any_time_zone(tenant, as_of, city):
    porto = tenant.remember("Lives in Porto", "ines", valid_from="2020-01-01T00:00:00Z")
    tenant.remember("Lives in Ghent", "ines", valid_from="2024-06-01T12:00:00Z", replaces=porto)

    assert tenant.memories(as_of=as_of) == [f"Lives in {city}"]
    assert recalled(tenant, "where does she live", user="ines", as_of=as_of) == [f"Lives in {city}"]


def test_a_batch_gives_its_ids_in_order_across_scopes(tenant):
    batch = [
        {"scope": {"user_id": user}, "content": content}
        for user, content in [("omar", "Tea"), ("ines", "Tea"), (None, "Coffee"), ("omar", "Tea")]
    ]

    ids = tenant.post("/v1/memories:batch", batch)["memory_ids"]

    stored = {memory["id"]: (memory["user_id"], memory["content"]) for memory in history(tenant)}
    assert [stored[each] for each in ids] == [(each["scope"]["user_id"], each["content"]) for each in batch]
    assert len(stored) == 3


def test_a_batch_that_fails_midway_stores_nothing(tenant):
    batch = [{"content": "Likes tea"}, {"content": "Likes coffee", "replaces": "mem_unknown"}]

    assert tenant.http.post("/v1/memories:batch", json=batch).status_code == 404
    assert history(tenant) == []


def test_pages_hold_every_memory_once_newest_first(tenant):
    contents = [f"Shelf {number} is full" for number in range(7)]
    tenant.post("/v1/memories:batch", [{"content": content} for content in contents])

    found = pages(tenant, "/v1/memories", limit=3)

    assert [len(page) for page in found] == [3, 3, 1]
    assert [memory["content"] for page in found for memory in page] == contents[::-1]


def test_no_filter_is_silently_ignored(tenant):
    for kind in ("fact", "preference", "lesson"):
        tenant.remember(f"This is a {kind}", "ines", kind=kind)

    assert tenant.memories(kind="lesson") == ["This is a lesson"]
    assert "kind" in complaint(tenant.http.get("/v1/memories", params={"kind": "rumour"}))
    assert "category" in complaint(tenant.http.get("/v1/memories", params={"category": "lesson"}))
    assert "`filters`" in complaint(tenant.http.post("/v1/recall", json={"query": "a", "filters": {}}))


def test_a_fact_saved_again_as_a_preference_becomes_one(tenant):
    fact_id = tenant.remember("Aisle seats", "ines")
    assert tenant.remember("aisle seats", "ines", kind="preference") == fact_id
    assert tenant.memories(kind="preference") == ["Aisle seats"]
