import json
from datetime import UTC, datetime, timedelta

from afterwit.learning.labels import Label
from afterwit.models import LabelSource
from afterwit.store import evidence, recalls, usage
from tests.api.support import everything_stored
from tests.api.trials_support import (
    OLD,
    TASK,
    author_refunds,
    configure,
    insights,
    recalls_by_arm,
    record_all,
    start_canary,
)


def exported(tenant, **params):
    response = tenant.http.get("/v1/agents/default/export", params=params).raise_for_status()
    assert response.headers["content-type"] == "application/x-ndjson"
    return [json.loads(line) for line in response.text.splitlines()]


def test_a_held_out_recall_has_facts_and_nothing_that_was_learned(tenant):
    author_refunds(tenant)
    tenant.remember("To refund an order, first check the postcode", kind="lesson")
    tenant.remember("A refund of an order takes five days")
    configure(tenant, holdout_rate=0.5)

    arms = recalls_by_arm(tenant, 1)

    [(_, held)], [(_, treated)] = arms["held_out"], arms[None]
    assert {memory["kind"] for memory in treated["memories"]} == {"fact", "lesson"}
    assert (held["skills"], held["skill_index"]) == ([], [])
    assert [memory["kind"] for memory in held["memories"]] == ["fact"]
    assert "five days" in held["instructions"]
    assert "postcode" not in held["instructions"]
    assert OLD not in held["instructions"]


def test_a_user_stays_in_one_group_and_agents_draw_apart(tenant):
    for agent in ("a", "b"):
        configure(tenant, agent, holdout_rate=0.5)

    def held_out(agent):
        return [tenant.recall(TASK, agent=agent, session_id=str(n))["holdout"] for n in range(25)]

    assert len({tenant.recall(TASK, "ann", "a")["holdout"] for _ in range(20)}) == 1
    assert held_out("a") == held_out("a") != held_out("b")
    configure(tenant, "a", holdout_rate=None)
    assert not any(held_out("a"))


def test_the_lift_is_not_known_until_both_groups_have_runs(services, tenant):
    author_refunds(tenant)
    configure(tenant, holdout_rate=0.5)
    arms = recalls_by_arm(tenant, 40)
    record_all(tenant, arms[None], "success")
    record_all(tenant, [("ann", tenant.recall("Bake sourdough bread", "ann"))], "success")
    tenant.learn()

    lift = insights(tenant)["learning_lift"]
    assert (lift["verdict"], lift["significant"], lift["lift_90ci"]) == ("not yet known", False, None)
    assert (lift["treated_n"], lift["holdout_n"]) == (40, 0)

    record_all(tenant, arms["held_out"][:10], "success")
    record_all(tenant, arms["held_out"][10:], "failure")
    tenant.learn()
    configure(tenant, holdout_rate=0)

    found = insights(tenant)
    lift, [skill] = found["learning_lift"], found["skills"]
    assert (lift["verdict"], lift["significant"], lift["lift"]) == ("helps", True, 0.75)
    assert 0 < lift["lift_90ci"][0] < 0.75 < lift["lift_90ci"][1]
    assert skill["uses"] == 40
    assert skill["success_90ci"][0] < skill["success_rate"] < skill["success_90ci"][1]
    assert [run["holdout"] for run in exported(tenant)[41:]] == [True] * 40
    with services.core.database.autocommit(tenant.id) as tx:
        trained_on = {event.id for event in recalls.newest_labelled(tx, "default", 1000)}
    assert trained_on >= {recall["recall_id"] for _, recall in arms[None]}
    assert not trained_on & {recall["recall_id"] for _, recall in arms["held_out"]}


def test_problem_rules_and_canaries_are_an_agents_own_and_cost_is_the_tenants(services, tenant):
    start_canary(services, tenant)
    skill = tenant.get("/v1/skills/refunds")
    bad, mixed = (rule["id"] for rule in skill["bullets"])
    with services.core.database.transaction(tenant.id) as tx:
        for run, helped, harmed in (("ep_1", [mixed], [bad]), ("ep_2", [], [bad, mixed])):
            evidence.put(tx, "default", [evidence.Use(run, skill["id"], [], Label(0, LabelSource.self))])
            evidence.set_marks(tx, run, skill["id"], helped=helped, harmed=harmed)
        for days, purpose in ((0, "reflect"), (29, "reflect"), (30, "reflect"), (1, "ask")):
            day = datetime.now(UTC).date() - timedelta(days=days)
            usage.add(tx, day, purpose, calls=1, input_tokens=100, output_tokens=10)

    own, other = insights(tenant), insights(tenant, "team/other")

    assert [(r["content"], r["helpful"], r["harmful"]) for r in own["problem_rules"]] == [(OLD, 0, 2)]
    assert len(own["experiments"]) == 1
    assert other["skills"] == other["problem_rules"] == other["experiments"] == []
    assert other["tenant_learning_cost_30d"] == {
        "calls": 3,
        "input_tokens": 300,
        "output_tokens": 30,
        "by_purpose": {"ask": 110, "reflect": 220},
    }


def test_the_export_is_whole_across_pages_and_can_be_resumed(server, tenant):
    configure(tenant, paused=True)
    skill_id = author_refunds(tenant)
    runs = [{"task": "One\nline", "outcome": "partial", "skills_loaded": ["refunds"]}, *[{}] * 249]
    ids = tenant.post("/v1/episodes:batch", runs)["episode_ids"]
    tenant.record(TASK, agent="other")

    first, second, *_ = everything = exported(tenant)

    assert [run["episode_id"] for run in everything] == ids
    assert (first["task"], first["reward"], first["reward_strength"]) == ("One\nline", 0.5, "strong")
    assert [(each["skill_id"], each["loaded"]) for each in first["served"]] == [(skill_id, True)]
    assert (second["reward"], second["reward_strength"]) == (None, "weak")
    assert exported(tenant, after=ids[9], limit=150) == everything[10:160]
    assert tenant.http.get("/v1/agents/other/export", params={"after": ids[0]}).status_code == 404
    stored = everything_stored(server, tenant)
    assert (stored.count("agent.exported"), stored.count("agent.configured")) == (2, 1)
