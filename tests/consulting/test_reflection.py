"""What the model is shown of a run, and what becomes of its verdicts and memories."""

import json

import pytest

from tests.api.support import dialogue, recalled
from tests.consulting.support import (
    catch_up,
    chat,
    deciding,
    fail,
    memory,
    noting_each_task,
    record_together,
    reflection,
)
from tests.scripted_model import Hang, Status
from tests.server import eventually

CHATTER = "We talked about the weather and the plans for the weekend. "


def verdict(outcome, confidence):
    return reflection(verdicts=[{"run": 1, "outcome": outcome, "confidence": confidence}])


def only_run(model):
    ((run,),) = (data["runs"] for data in model.shown("reflect"))
    return run


@pytest.mark.parametrize(("confidence", "reward"), [(0.9, 0), (0.5, None), (90, None), (float("nan"), None)])
def test_an_unknown_outcome_is_judged_only_with_confidence(tenant, model, confidence, reward):
    model.reflect = verdict("failure", confidence)
    run = fail(tenant, "Book a table", outcome="unknown")

    catch_up(tenant)

    learning = tenant.episode(run)["learning"]
    assert (learning["reward"], learning["label_source"]) == (reward, None if reward is None else "teacher")


def test_a_failed_verification_outweighs_the_runs_own_word_and_the_models(tenant, model):
    model.reflect = verdict("success", 1)
    run = fail(tenant, "Book a table", outcome="success", verification={"passed": False})

    tenant.learn()

    assert only_run(model)["result"] == "failure"
    assert tenant.episode(run)["learning"]["reward"] == 0


def test_feedback_that_comes_during_a_call_outweighs_the_verdict_and_is_what_the_model_is_told(tenant, model):
    model.reflect = held = Hang(then=verdict("success", 1))
    run = fail(tenant, "Book a table", outcome="unknown")
    tenant.post("/v1/agents/default/reflect")
    assert held.reached.wait(60)

    tenant.feedback(run, 0)
    held.release()
    eventually(lambda: len(model.calls) > 1)
    tenant.learn()

    assert [data["runs"][0]["result"] for data in model.shown("reflect")] == ["unknown", "failure"]
    assert tenant.episode(run)["learning"]["label_source"] == "human"


def test_a_good_run_with_no_user_costs_no_call(tenant, model):
    chat(tenant, "Book a table for two", user=None)
    tenant.feedback(chat(tenant, "Book a table for six", user=None), 0.9)

    assert tenant.learn()["learned"] == 2
    assert model.requests == []


def test_runs_are_read_several_to_a_call_and_never_with_another_users(tenant, model):
    record_together(
        tenant, *((user, f"{user} books table {n}") for n in range(9) for user in ("ines", "omar"))
    )

    assert tenant.learn()["learned"] == 18

    calls = [[run["task"].split()[0] for run in data["runs"]] for data in model.shown("reflect")]
    assert sorted(calls) == [["ines"], ["ines"] * 8, ["omar"], ["omar"] * 8]


def test_a_failure_is_shown_beside_like_successes_but_of_another_user_only_the_tools(tenant, model):
    calls = [{"name": "check_order", "arguments": {"note": "dialysis"}, "result": "ok"}, {"name": "refund"}]
    chat(tenant, "Refund my order of shoes", "omar", tool_calls=calls)
    chat(tenant, "Refund my order of hats")
    chat(tenant, "Translate this poem")
    tenant.learn()

    fail(tenant, "Refund my order of boots", "ines")
    tenant.learn()

    shown = model.shown("reflect")[-1]["like_successes"]
    assert {each.get("task") for each in shown} == {None, "Refund my order of hats"}
    assert {"tools_called": ["check_order", "refund"]} in shown


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": dialogue("Ship it", f"{CHATTER * 500}Error: depot B is closed. {CHATTER * 500}")},
        {"messages": dialogue(*[CHATTER * 5] * 101, "Error: depot B is closed.", *[CHATTER * 5] * 100)},
        {
            "tool_calls": [
                {"name": "chat", "result": "Shipping failed: depot B is closed." if n == 100 else CHATTER * 5}
                for n in range(200)
            ]
        },
    ],
    ids=["one long turn", "many turns", "many results"],
)
def test_the_only_error_in_the_middle_of_a_long_run_is_shown(tenant, model, fields):
    fail(tenant, "Ship it", **fields)

    tenant.learn()

    (call,) = model.calls
    assert "depot B is closed" in call.user
    assert len(call.user) < 25_000


def test_a_shortened_run_keeps_each_call_with_its_result_and_shows_the_failure(tenant, model):
    calls = [
        {"name": "fetch", "arguments": {"part": n}, "result": f"Part {n}. {CHATTER * 600}"} for n in "abc"
    ]
    calls[-1]["result"] += "Error: the quota is used up"
    fail(tenant, "Fetch three parts", tool_calls=calls, messages=dialogue(*[CHATTER * 20] * 60))

    tenant.learn()

    shown = [call for call in only_run(model)["tool_calls"] if "tool" in call]
    assert all(call["result"].startswith(f"Part {json.loads(call['arguments'])['part']}.") for call in shown)
    assert shown[-1]["result"].endswith("the quota is used up")
    assert len(model.calls[0].user) < 25_000


def test_a_prompt_that_is_too_long_for_the_model_is_shortened_until_it_fits(tenant, model):
    rules = [f"Step {n}: {CHATTER * 4}" for n in range(80)]
    tenant.author("shipping", "Use for shipping.", *rules)
    too_long = Status(400, "prompt is too long")
    model.reflect = lambda data: too_long if len(json.dumps(data)) > 12_000 else reflection()
    fail(tenant, "Ship it", messages=dialogue(*[CHATTER * 20] * 60), skills_loaded=["shipping"])

    assert catch_up(tenant)["learned"] == 1


def test_a_memory_is_dated_by_its_run_whenever_it_is_imported(tenant, model):
    model.reflect = reflection(memories=[memory("Renewed the lease on 2024-02-29")])
    chat(tenant, "I renewed the lease yesterday", occurred_at="2024-03-01T09:00:00Z")

    tenant.learn()

    (saved,) = tenant.get("/v1/memories")
    assert only_run(model)["date"].startswith("2024-03-01")
    assert (saved["content"], saved["valid_from"]) == (
        "Renewed the lease on 2024-02-29",
        "2024-03-01T09:00:00Z",
    )


def test_a_memory_stays_in_the_users_language(tenant, model):
    merged = "Möchte Rechnungen immer als PDF für Frau Weiß, monatlich"
    model.reflect = reflection(memories=[memory("Möchte Rechnungen immer als PDF für Frau Weiß")])
    model.reconcile = deciding("merge", ["Rechnungen"], merged)
    tenant.remember("Möchte Rechnungen monatlich", "ines")
    chat(tenant, "Ich möchte Rechnungen immer als PDF für Frau Weiß")

    tenant.learn()

    assert recalled(tenant, "Rechnungen", user="ines") == [merged]
    assert all("Weiß" in call.user and "language" in call.system for call in model.calls)


def test_nothing_is_learned_from_recalled_text_or_from_what_only_the_agent_said(tenant, model):
    model.reflect = lambda data: reflection(
        memories=[
            memory(text, run["run"]) for run in data["runs"] for text in ("Uses metric units", "Owns a boat")
        ]
    )
    tenant.remember("Uses metric units", "ines")
    before = tenant.get("/v1/memories")
    messages = [{"role": "system", "content": "Uses metric units"}, *dialogue("thanks", "You own a boat.")]
    tenant.post("/v1/episodes:batch", [{"scope": {"user_id": "ines"}, "messages": messages}] * 30)

    tenant.learn()

    assert tenant.get("/v1/memories") == before
    assert {"metric" in call.user for call in model.calls} == {False}


def test_a_reply_in_a_markdown_fence_counts_as_if_it_came_bare(tenant, model):
    bare = json.dumps(reflection(memories=[memory("Lives in Ghent")]))
    model.reflect = f"Here is my review.\n```json\n{bare}\n```\nI hope that helps."
    run = chat(tenant, "I live in Ghent")

    tenant.learn()

    assert [(each["content"], each["sources"]) for each in tenant.get("/v1/memories")] == [
        ("Lives in Ghent", [run])
    ]


def test_runs_with_no_user_teach_facts_only_to_an_agent_that_has_a_single_user(tenant, model):
    model.reflect = noting_each_task
    fail(tenant, "Lives in Porto")
    tenant.learn()

    changed = tenant.http.patch("/v1/agents/default/settings", json={"single_user": True})
    chat(tenant, "Works at the harbour", user=None)
    tenant.learn()

    assert changed.json()["single_user"] is tenant.get("/v1/agents/default/settings")["single_user"] is True
    assert tenant.memories() == ["Works at the harbour"]
