"""A model that is down, slow or wrong delays learning, and loses none of it."""

import json

import pytest

from afterwit.llm.slots import SLOTS
from tests.api.support import told
from tests.consulting.support import (
    catch_up,
    chat,
    deciding,
    edit,
    fail,
    hurry,
    memory,
    noting_each_task,
    one_after_another,
    reason_for_waiting,
    record_together,
    reflection,
)
from tests.scripted_model import Body, Hang, Status, Stop
from tests.server import eventually

DOWN = Status(503, retry_after=0)


def probes(model):
    return len(model.requests) - len(model.calls)


def test_a_run_waits_out_an_outage_visibly_and_is_then_learned_from_unprompted(tenant, model):
    model.reflect = model.probe = DOWN
    run = chat(tenant, "Lives in Ghent")

    assert "503" in reason_for_waiting(tenant)
    calls = len(model.calls)
    eventually(lambda: probes(model) >= 2)
    learning = tenant.episode(run)["learning"]
    assert (learning["state"], learning["reason"]) == ("pending", tenant.runtime()["waiting_for"])
    assert len(model.calls) == calls

    model.reflect, model.probe = noting_each_task, ""
    eventually(lambda: tenant.runtime()["mode"] == "caught_up")
    assert tenant.memories() == ["Lives in Ghent"]
    assert tenant.episode(run)["learning"]["reason"] is None


def test_no_outage_is_long_enough_to_set_a_run_aside(tenant, model):
    model.reflect = model.probe = Body()
    chat(tenant, "Lives in Ghent")

    hurry(tenant, lambda: probes(model) >= 7)
    model.reflect, model.probe = noting_each_task, ""

    assert catch_up(tenant)["set_aside"] == 0
    assert tenant.memories() == ["Lives in Ghent"]


def test_corrections_and_verifiers_still_teach_while_the_model_is_down(tenant, model):
    model.reflect = model.probe = DOWN
    run = fail(tenant, "Ship my order", "ines")
    reason_for_waiting(tenant)

    tenant.feedback(run, 0, correction="Orders for Ines ship from depot B")
    assert "depot B" in told(tenant, "Ship my order", user="ines")

    tenant.record_failure("Write a release note", "The note must name the version")
    assert hurry(tenant, tenant.rules) == ["The note must name the version"]


def test_a_hung_call_holds_up_neither_another_agent_nor_learning_without_the_model(tenant, model):
    held = Hang(then=reflection())
    model.reflect = lambda data: held if "stuck" in str(data) else noting_each_task(data)
    chat(tenant, "This one gets stuck")
    tenant.post("/v1/agents/default/reflect")
    assert held.reached.wait(60)

    try:
        chat(tenant, "Lives in Ghent", agent="other")
        tenant.learn("other")
        assert tenant.memories(agent_id="other") == ["Lives in Ghent"]
        tenant.record_failure("Write a release note", "The note must name the version")
        assert hurry(tenant, tenant.rules) == ["The note must name the version"]
    finally:
        held.release()


@pytest.mark.full
def test_a_tenant_with_more_hung_calls_than_there_are_slots_holds_up_no_other(server, tenant, model):
    held = Hang(then=Status(503, retry_after=0))
    model.reflect = noting_each_task
    model.reconcile = lambda data: held if "stuck" in str(data) else deciding()(data)
    # An agent makes four calls at once, each about one user's memories.
    memories = [
        {"scope": {"agent_id": f"agent-{agent}", "user_id": user}, "content": content}
        for agent in range(SLOTS // 4 + 1)
        for user in "abcd"
        for content in ("Gets stuck in Ghent", "Gets stuck on Mondays")
    ]
    tenant.post("/v1/memories:batch", memories)
    eventually(lambda: any("share" in (each["waiting_for"] or "") for each in tenant.get("/v1/agents")))

    other = server.new_tenant()
    with other.http:
        chat(other, "Lives in Porto")
        assert other.learn()["memories"] == 1

    assert len(model.shown("reconcile")) <= SLOTS // 2
    model.reconcile = deciding()
    held.release()
    eventually(lambda: all(each["mode"] == "caught_up" for each in tenant.get("/v1/agents")))


def test_broken_and_empty_replies_store_nothing_and_the_valid_one_is_applied_once(tenant, model):
    cut_off = json.dumps(reflection(memories=[memory("Lives in Ghent now"), memory("Works in Lyon")]))[:-40]
    valid = reflection(memories=[memory("Lives in Ghent")])
    model.reflect = one_after_another(Stop("max_tokens", cut_off), cut_off, "", valid)
    run = chat(tenant, "I live in Ghent now, and work in Lyon")

    catch_up(tenant)

    assert [(each["content"], each["sources"]) for each in tenant.get("/v1/memories")] == [
        ("Lives in Ghent", [run])
    ]
    assert len(model.calls) == 4


def test_a_later_step_that_fails_is_retried_without_reflecting_again(tenant, model):
    rule = "Ask for the address before shipping."
    model.reflect = reflection(edits=[edit(rule)], memories=[memory("Lives in Ghent")])
    model.reconcile = one_after_another("Sorry?", model.reconcile)
    tenant.remember("Lives near a station", "ines")
    fail(tenant, "Ship my order, I live in Ghent", "ines")

    catch_up(tenant)

    assert (len(model.shown("reflect")), len(model.shown("reconcile"))) == (1, 2)
    assert set(tenant.memories()) == {rule, "Lives in Ghent", "Lives near a station"}


def test_a_run_that_always_gets_a_bad_reply_is_set_aside_alone_until_it_is_retried(tenant, model):
    model.reflect = lambda data: {"memories": 7} if "riddle" in str(data) else noting_each_task(data)
    _, bad, _ = record_together(
        tenant, *(("ines", said) for said in ("Owns a boat", "Loves a riddle", "Plays chess"))
    )

    runtime = catch_up(tenant)

    learning = tenant.episode(bad)["learning"]
    assert (runtime["learned"], runtime["set_aside"], learning["state"]) == (2, 1, "failed")
    assert runtime["last_failure"]["reason"] == f"{bad} was set aside: {learning['reason']}"
    assert set(tenant.memories()) == {"Owns a boat", "Plays chess"}
    assert sum("riddle" in call.user for call in model.calls) == 5

    model.reflect = noting_each_task
    assert tenant.post("/v1/agents/default/retry") == {"retried": 1}
    eventually(lambda: tenant.runtime()["learned"] == 3)
    assert "Loves a riddle" in tenant.memories()


def test_a_memory_that_is_set_aside_is_still_served_and_can_be_retried(tenant, model):
    tenant.remember("Is on the Basic plan", "ines")
    tenant.learn()
    model.reconcile = {}
    bad = tenant.remember("Is on the Pro plan", "ines")

    assert bad in catch_up(tenant)["last_failure"]["reason"]
    assert "Pro plan" in told(tenant, "which plan", user="ines")
    assert tenant.post("/v1/agents/default/retry") == {"retried": 1}
