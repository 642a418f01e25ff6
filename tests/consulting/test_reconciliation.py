from itertools import pairwise

import pytest

from tests.api.support import at_once, everything_stored, recalled
from tests.consulting.support import (
    catch_up,
    chat,
    deciding,
    decision,
    history,
    noting_each_task,
    reason_for_waiting,
    record_together,
)
from tests.scripted_model import Body, Hang

CITIES = ("Porto", "Ghent", "Lyon")


def save_in_turn(tenant, *contents, **fields):
    for content in contents:
        tenant.remember(content, "ines", **fields)
        tenant.learn()


def save_together(tenant, *contents):
    batch = [
        {"scope": {"user_id": "ines"}, "content": content, "valid_from": f"2024-01-{day:02}T00:00:00Z"}
        for day, content in enumerate(contents, 1)
    ]
    tenant.post("/v1/memories:batch", batch)


def test_a_users_memory_never_retires_a_fact_of_the_whole_agent_or_of_another_user(tenant, model):
    model.reconcile = deciding("supersede", about=["return window"])
    tenant.remember("The return window is 30 days")
    tenant.remember("The return window is 14 days for me", "lena")

    save_in_turn(tenant, "The return window is 60 days for me", "The return window is 90 days for me")

    assert recalled(tenant, "return window", user="omar") == ["The return window is 30 days"]
    assert tenant.memories(user_id="lena") == ["The return window is 14 days for me"]
    assert tenant.memories(user_id="ines") == ["The return window is 90 days for me"]


def test_memories_that_share_no_word_are_compared_and_what_is_still_true_survives(tenant, model):
    model.reconcile = deciding("supersede", CITIES, text="Ines has two cats")

    save_in_turn(tenant, "Ines lives in Porto with her two cats", "Moved house to Ghent last month")

    assert set(tenant.memories()) == {"Moved house to Ghent last month", "Ines has two cats"}
    assert history(tenant)[0]["content"] == "Ines lives in Porto with her two cats"


def test_what_is_still_true_survives_whichever_of_two_new_memories_names_it(tenant, model):
    model.reconcile = {
        "decisions": [decision(1, "supersede", 2), decision(2, "supersede", 1, "Has two cats")]
    }

    save_together(tenant, "Lives in Porto with two cats", "Lives in Ghent")
    tenant.learn()

    assert set(tenant.memories()) == {"Lives in Ghent", "Has two cats"}


def test_a_memory_stays_if_the_part_said_to_be_still_true_cannot_be_accepted(tenant, model):
    model.reconcile = deciding("supersede", CITIES, text="Owns a pair of felines")

    save_in_turn(tenant, "Lives in Porto with two cats", "Lives in Ghent")

    assert tenant.memories() == ["Lives in Ghent", "Lives in Porto with two cats"]


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("Олег живёт в Казани", "Олег живёт в Самаре", None),
        ("Ines lives in Porto", "Ines lives in Ghent", "Ines lives in Ghent."),
        ("Ines lives in Porto", "Ines lives in Ghent", "Ines lives in Porto."),
    ],
    ids=["in Russian", "the reply echoes the new", "the reply echoes the old"],
)
def test_only_the_later_of_two_conflicting_memories_is_current(tenant, model, old, new, text):
    model.reconcile = deciding("supersede", [old, new], text)

    save_in_turn(tenant, old, new)

    assert tenant.memories() == [new]


def test_a_superseded_memory_is_served_until_it_is_closed_and_linked_to_its_successor(tenant, model):
    old, new = "Invoices go out on Mondays", "Invoices now go out on Thursdays, not Mondays"
    save_in_turn(tenant, old)
    model.reconcile = held = Hang(then={"decisions": [decision(2, "supersede", 1)]})
    tenant.remember(new, "ines")
    tenant.post("/v1/agents/default/reflect")
    assert held.reached.wait(60)
    assert set(recalled(tenant, "invoices", user="ines")) == {old, new}

    held.release()
    tenant.learn()

    closed, current = history(tenant)
    assert recalled(tenant, "invoices", user="ines") == [new]
    assert (closed["superseded_by"], closed["invalid_at"]) == (current["id"], current["valid_from"])


def test_a_run_that_is_imported_or_read_again_later_does_not_undo_what_was_said_since(tenant, model):
    model.reflect, model.reconcile = noting_each_task, deciding("supersede", CITIES)
    save_in_turn(tenant, "Lives in Ghent")
    old_run = chat(tenant, "Lives in Porto", occurred_at="2023-05-01T00:00:00Z")
    tenant.learn()

    tenant.feedback(old_run, 0)
    tenant.learn()

    assert len(model.shown("reflect")) == 2
    assert tenant.memories() == ["Lives in Ghent"]
    assert [each["content"] for each in history(tenant)] == ["Lives in Porto", "Lives in Ghent"]


def test_facts_from_runs_learned_together_cite_only_the_runs_that_said_them(tenant, model):
    model.reflect, model.reconcile = noting_each_task, deciding("supersede", CITIES)
    runs = record_together(tenant, *(("ines", f"Lives in {city}") for city in ("Porto", "Porto", "Ghent")))

    tenant.learn()

    assert tenant.memories() == ["Lives in Ghent"]
    assert sorted((each["content"], sorted(each["sources"])) for each in history(tenant)) == [
        ("Lives in Ghent", runs[2:]),
        ("Lives in Porto", runs[:2]),
    ]


def test_facts_that_can_both_be_true_stay_and_a_fact_can_come_back(tenant, model):
    model.reconcile = deciding("supersede", ["plan"])
    save_together(tenant, "Allergic to peanuts", "Allergic to shellfish")

    save_in_turn(tenant, "Basic plan", "Pro plan", "Basic plan")

    assert set(tenant.memories()) == {"Allergic to peanuts", "Allergic to shellfish", "Basic plan"}
    assert [each["content"] for each in history(tenant)[2:]] == ["Basic plan", "Pro plan", "Basic plan"]


def test_memories_that_race_to_replace_one_form_a_single_chain(tenant, model):
    model.reconcile = deciding("supersede", CITIES)
    save_in_turn(tenant, "Lives in Porto")

    at_once(lambda city: tenant.remember(f"Lives in {city}", "ines"), ["Ghent", "Lyon"])
    tenant.learn()

    chain = history(tenant)
    assert tenant.memories() == [chain[2]["content"]]
    assert all(earlier["superseded_by"] == later["id"] for earlier, later in pairwise(chain))


def test_parts_of_one_fact_are_merged_with_their_sources(tenant, model):
    model.reflect = noting_each_task
    model.reconcile = deciding("merge", ["dog"], "Has a dog called Rex, a beagle")
    runs = record_together(tenant, ("ines", "Has a dog called Rex"), ("ines", "The dog is a beagle"))

    tenant.learn()

    (merged,) = tenant.get("/v1/memories")
    assert (merged["content"], sorted(merged["sources"])) == ("Has a dog called Rex, a beagle", runs)


@pytest.mark.parametrize(
    ("action", "text"),
    [
        ("merge", "Ines owes 900 EUR"),
        ("merge", "Ines is on the Pro plan, billed yearly at 900 for 12 seats"),
        ("merge", "Ines is on the Pro plan, billed yearly"),
        ("skip", None),
    ],
    ids=["another fact", "an invented number", "a lost number", "no repeat"],
)
def test_a_decision_that_would_add_or_lose_something_leaves_the_users_own_words(tenant, model, action, text):
    model.reconcile = deciding(action, ["plan"], text)
    said = ["Ines is on the Pro plan", "The plan is billed yearly for 12 seats"]

    save_in_turn(tenant, *said)

    assert tenant.memories() == said[::-1]
    assert len(history(tenant)) == 2


def test_a_repeat_in_other_words_is_folded_into_the_memory_that_it_repeats(tenant, model):
    model.reconcile = deciding("skip", ["tea"])

    save_in_turn(tenant, "Drinks green tea every morning", "Drinks green tea")

    assert tenant.memories() == ["Drinks green tea every morning"]


def test_an_exact_repeat_needs_no_call(tenant, model):
    ids = set()
    for _ in range(3):
        ids.add(tenant.remember("The staging database is read-only", "ines"))
        tenant.learn()

    assert [each["id"] for each in history(tenant)] == list(ids)
    assert model.requests == []


def test_a_merged_memory_is_redacted(server, tenant, model):
    model.reconcile = deciding("merge", ["card"], "Pays by company card 4111 1111 1111 1111, a Visa card")

    save_in_turn(tenant, "Pays by company card", "The card is a Visa")

    assert tenant.memories() == ["Pays by company card [CARD], a Visa card"]
    assert "4111 1111" not in everything_stored(server, tenant)


@pytest.mark.parametrize(
    "reply", [Body(), "<html>Hello</html>", [1], {}, {"decisions": None}, {"decisions": []}], ids=str
)
def test_a_memory_outlives_a_useless_reply_and_is_reconciled_later(tenant, model, reply):
    model.reconcile = reply
    save_together(tenant, "Ines is on the Basic plan", "Ines is on the Pro plan")

    assert reason_for_waiting(tenant)
    assert len(recalled(tenant, "which plan", user="ines")) == 2

    model.reconcile = deciding("supersede", ["plan"])
    catch_up(tenant)
    assert tenant.memories() == ["Ines is on the Pro plan"]


def test_nothing_of_a_reply_is_applied_if_a_merge_in_it_has_no_text(tenant, model):
    sound = [decision(1, "supersede", 2)]
    model.reconcile = {"decisions": sound + [decision(number, "merge", 1) for number in range(2, 11)]}
    save_together(tenant, *(f"Office {number} has a printer" for number in range(10)))
    before = history(tenant)

    assert "no merged text" in reason_for_waiting(tenant)
    assert history(tenant) == before
    assert tenant.runtime()["pending"]["memories"] == 10
