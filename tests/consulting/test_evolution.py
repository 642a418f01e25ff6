import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from afterwit.service.retention import apply_retention
from afterwit.store.tables import audit, errands
from tests.consulting.support import edit, fail, reflection
from tests.scripted_model import Status
from tests.server import eventually

TASK, OLD, OTHER = "Refund my order", "Issue the refund", "Quote the policy"
NEW = "Issue the refund only after checking the order."


def failing(tenant, runs=2, user=None, **fields):
    """These runs have nothing for reflection to read."""
    batch = [
        {"task": TASK, "outcome": "failure", "skills_loaded": ["refunds"], "scope": {"user_id": user}}
        | fields
    ]
    return tenant.post("/v1/episodes:batch", batch * runs)["episode_ids"]


def scoring(*scores):
    return {"scores": [{"version": n, "score": score} for n, score in enumerate(scores) if score is not None]}


def rewording(skill, *texts):
    rule_id = skill["bullets"][0]["id"]
    return {"candidates": [{"rule_id": rule_id, "rule": text, "action": "update"} for text in texts]}


@pytest.fixture
def skill(tenant, model):
    tenant.author("refunds", "Refunding orders", OLD, OTHER)
    made = tenant.get("/v1/skills/refunds")
    model.evolve, model.score = rewording(made, NEW), scoring(0.4, 0.75)
    return made


@pytest.fixture
def evolve(tenant, services, skill):
    def run(path=f"/v1/skills/{skill['id']}/evolve"):
        """Gives the outcomes of all evolutions so far."""
        tenant.learn()
        tenant.post(path)
        with services.core.database.autocommit(tenant.id) as tx:
            waiting = (tx.owns(errands), errands.c.kind.in_(["Curate", "Evolve"]))

            eventually(lambda: not tx.connection.execute(select(errands).where(*waiting)).first())
            ended = select(audit.c.details).where(tx.owns(audit), audit.c.action == "skill.evolve_ended")
            return [details["outcome"] for details in tx.connection.scalars(ended.order_by(audit.c.id))]

    return run


def test_the_best_grounded_edit_goes_to_a_canary(tenant, model, skill, evolve):
    runs = [failing(tenant, 1, task=f"Refund the {thing}")[0] for thing in ("desk", "lamp")]
    ungrounded = ("Issue the refund within 45 days.", "Greet customers warmly.", OLD)
    model.evolve = rewording(skill, *ungrounded, "Issue the refund slowly.", NEW)
    model.score = scoring(0.4, 0.5, 0.75)

    assert evolve() == ["change_canary"]

    [changeset] = tenant.get("/v1/changesets", status="canary")
    assert [changeset[key] for key in ("source", "baseline_score", "eval_score")] == ["evolution", 0.4, 0.75]
    assert ([op["content"] for op in changeset["ops"]], changeset["episode_ids"]) == ([NEW], runs[1:])
    assert tenant.rules() == [OLD, OTHER]
    tasks = [[run["task"] for run in model.shown(call)[0]["runs"]] for call in ("evolve", "score")]
    assert tasks == [["Refund the lamp"], ["Refund the desk"]]
    assert {"evolve", "score"} <= {row["purpose"] for row in tenant.get("/v1/admin/usage")}
    assert "undecided" in tenant.http.post(f"/v1/skills/{skill['id']}/evolve").text


def test_nothing_is_submitted_unless_it_beats_a_baseline_that_was_scored(tenant, model, evolve):
    failing(tenant)
    for scores in (scoring(None, 0.75), scoring(-1, 0.75), scoring(0.74, 0.75), "no JSON"):
        model.score = scores
        outcomes = evolve()

    assert outcomes[:3] == ["baseline_not_scored", "baseline_not_scored", "none_better"]
    assert len(outcomes) == 4
    assert [each["source"] for each in tenant.get("/v1/changesets", status="")] == ["api"]


def test_runs_whose_text_has_expired_are_not_shown_to_the_model(tenant, services, model, evolve):
    failing(tenant)
    tenant.learn()
    apply_retention(services.core, datetime.now(UTC) + timedelta(days=91), tenant.id)

    assert (evolve(), model.shown("evolve")) == (["too_few_failures"], [])


def test_an_evolution_waits_out_an_outage(tenant, services, model, skill):
    failing(tenant)
    tenant.learn()
    model.probe = Status(401)
    tenant.post(f"/v1/skills/{skill['id']}/evolve")
    eventually(lambda: model.requests)
    assert model.calls == []
    model.probe = ""

    def has_resumed():
        with services.core.database.autocommit(tenant.id) as tx:  # Its next start is a minute away.
            tx.connection.execute(
                update(errands).where(tx.owns(errands), errands.c.kind == "Evolve").values(due_at=func.now())
            )
        return tenant.get("/v1/changesets", status="canary")

    eventually(has_resumed)
    assert len(model.shown("evolve")) == 1


def test_the_model_sees_no_words_that_are_one_users_alone(tenant, model, evolve):
    for user, secret in (("ines", "dialysis"), ("omar", "divorce")):
        call = {"name": "refund", "arguments": {"note": secret}, "error": f"Order is locked\nBy {secret}"}
        failing(tenant, 2, user, task=f"Refund my {secret} bill", tool_calls=[call])

    evolve()

    shown = json.dumps(model.shown("evolve") + model.shown("score"))
    assert "Order is locked" in shown
    assert [word for word in ("ines", "omar", "dialysis", "divorce") if word in shown] == []


def test_curation_nominates_a_weak_skill_once_for_the_same_runs(tenant, model, evolve):
    model.score = scoring(0.5, 0.5)
    failing(tenant, 9)
    assert evolve("/v1/agents/default/curate") == []
    failing(tenant, 1)
    assert evolve("/v1/agents/default/curate") == ["none_better"]
    assert evolve("/v1/agents/default/curate") == ["none_better"]


def test_a_rejected_edit_that_is_proposed_twice_more_is_queued_once(tenant, skill, evolve):
    tenant.http.patch("/v1/agents/default/settings", json={"governance_mode": "propose_only"})
    failing(tenant)
    evolve()
    [rejected] = tenant.get("/v1/changesets")
    tenant.post(f"/v1/changesets/{rejected['id']}/review", {"approve": False})

    assert evolve()[-1] == "no_candidate"
    failing(tenant)
    evolve()

    assert tenant.http.post(f"/v1/skills/{skill['id']}/evolve").status_code == 409
    assert [each["rejected_before"] for each in tenant.get("/v1/changesets")] == [rejected["id"]]


def teach(tenant, model, rule, skill):
    model.reflect = reflection(edits=[edit(rule, skill=skill)])
    run = fail(tenant, TASK, skills_loaded=[skill])
    tenant.learn()
    return run


def test_a_rule_learned_for_a_tenant_wide_skill_goes_into_the_agents_own_copy(tenant, model):
    tenant.author("shared-tone", "How to speak to customers", "Be brief", agent="*")
    shared = tenant.get("/v1/skills/shared-tone")

    teach(tenant, model, "Apologise before refusing a refund.", "shared-tone")

    assert tenant.rules() == ["Be brief", "Apologise before refusing a refund."]
    assert tenant.rules("other") == ["Be brief"]
    assert "whole tenant's" in tenant.http.post(f"/v1/skills/{shared['id']}/evolve").text


def test_a_rule_that_the_skill_already_has_stays_one_copy_with_both_sources(tenant, model, skill):
    runs = {teach(tenant, model, OTHER, "refunds") for _ in range(2)}

    bullets = tenant.get("/v1/skills/refunds")["bullets"]
    assert [(each["content"], set(each["sources"])) for each in bullets] == [(OLD, set()), (OTHER, runs)]
