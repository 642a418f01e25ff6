from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from afterwit.service.skills import curating
from afterwit.store import curation, evidence
from afterwit.store.tables import agents, audit, episodes, errands, skills
from tests.api.support import complaint, served
from tests.server import eventually

TASK, RULE = "Refund order 4411", "Refunds must quote the policy"


@pytest.fixture
def sql(services, tenant):
    def run(statement, table):
        with services.core.database.transaction(tenant.id) as tx:
            result = tx.connection.execute(statement.where(tx.owns(table)))
            return result.all() if statement.is_select else None

    return run


@pytest.fixture
def curate(tenant, sql):
    def run():
        assert tenant.post("/v1/agents/default/curate") == {"status": "scheduled"}
        eventually(lambda: not sql(select(errands).where(errands.c.kind == "Curate"), errands))
        return {skill["name"]: skill["status"] for skill in tenant.get("/v1/skills")}

    return run


def work_on_other_tasks(tenant, days_ago):
    runs = [
        {"recall_id": "rec_other", "occurred_at": (datetime.now(UTC) - timedelta(days=n)).isoformat()}
        for n in days_ago
    ]
    tenant.post("/v1/episodes:batch", runs)


def test_only_unused_learned_skills_age_and_only_while_the_agent_works(tenant, sql, curate):
    tenant.record_failure(TASK, RULE)
    tenant.learn()
    [name] = served(tenant, TASK)
    tenant.author("year-end-closing", "Closing the books at year end", "Post the accruals")
    long_ago = func.now() - timedelta(days=60)
    sql(update(skills).values(updated_at=long_ago), skills)
    sql(update(episodes).values(occurred_at=long_ago), episodes)
    assert curate()[name] == "active"

    work_on_other_tasks(tenant, range(1, 15))
    assert curate() == {name: "stale", "year-end-closing": "active"}
    work_on_other_tasks(tenant, range(15, 31))
    assert curate() == {name: "archived", "year-end-closing": "active"}
    assert name not in served(tenant, TASK)
    assert served(tenant, "Close the books for the year end") == ["year-end-closing"]

    pin = f"/v1/skills/{tenant.get(f'/v1/skills/{name}')['id']}/pin"
    tenant.post(pin, {"pinned": True})
    assert curate()[name] == "active"
    tenant.post(pin, {"pinned": False})
    assert curate()[name] == "archived"
    tenant.record_failure(TASK, RULE)
    tenant.learn()
    assert name in served(tenant, TASK)
    assert curate()[name] == "active"
    aged = sql(select(audit.c.details).where(audit.c.action == "skill.aged").order_by(audit.c.id), audit)
    assert [details["status"] for (details,) in aged][:4] == ["stale", "archived", "active", "archived"]


def test_a_stale_skill_that_is_used_is_active_again(tenant, sql, curate):
    tenant.record_failure(TASK, RULE, occurred_at="2020-01-01T00:00:00Z")
    tenant.learn()
    sql(update(skills).values(updated_at=func.now() - timedelta(days=60)), skills)
    work_on_other_tasks(tenant, range(1, 15))
    assert list(curate().values()) == ["stale"]

    tenant.record(TASK, recall_id=tenant.recall(TASK)["recall_id"], outcome="success")
    tenant.learn()

    assert list(curate().values()) == ["active"]


def test_a_merge_awaits_review_once_and_applies_after_an_unrelated_change(tenant, curate):
    steps = ["Run the tests", "Deploy", "Run the tests"]
    pitfalls = [
        "Check the lock before deploying",
        "Before deploying, always check the lock",
        "Wait 5 s",
        "Wait 9 s",
    ]
    bullets = [{"content": each} for each in steps] + [
        {"content": p, "section": "pitfalls"} for p in pitfalls
    ]
    tenant.author("deploys", "Deploying", bullets=bullets)

    curate()
    curate()

    [changeset] = tenant.get("/v1/changesets")
    assert (changeset["source"], changeset["risk"]) == ("curation", "medium")
    tenant.author(
        "deploys", "Deploying", bullets=[*bullets, {"content": "Tell the team", "section": "notes"}]
    )
    assert tenant.post(f"/v1/changesets/{changeset['id']}/review", {"approve": True})["status"] == "applied"
    assert tenant.rules() == [*steps, pitfalls[0], *pitfalls[2:], "Tell the team"]


def test_with_no_model_a_harmful_rules_removal_awaits_review(tenant, services, curate):
    tenant.author("refunds", "Refunding orders", "Refund at once", "Quote the policy")
    runs = [tenant.record(TASK, outcome="failure", skills_loaded=["refunds"]) for _ in range(3)]
    tenant.learn()
    skill = tenant.get("/v1/skills/refunds")
    harmful = skill["bullets"][0]["id"]
    with services.core.database.transaction(tenant.id) as tx:
        for run in runs:
            evidence.set_marks(tx, run, skill["id"], helped=[], harmed=[harmful])

    curate()

    [changeset] = tenant.get("/v1/changesets")
    assert [(op["type"], op["bullet_id"]) for op in changeset["ops"]] == [("remove", harmful)]
    assert set(changeset["episode_ids"]) == set(runs)
    refused = tenant.http.post(f"/v1/skills/{skill['id']}/evolve")
    assert (refused.status_code, "needs a language model" in refused.text) == (409, True)


def test_an_agent_is_due_after_a_day_or_many_runs_unless_it_is_paused(tenant, services, sql):
    def is_due(hours_since, table=agents, column="last_curated_at"):
        with services.core.database.transaction(tenant.id) as tx:
            moved = update(table).where(tx.owns(table))
            tx.connection.execute(moved.values({column: func.now() - timedelta(hours=hours_since)}))
            found = (tenant.id, "default") in curation.due(tx.connection, 10_000)
            tx.connection.execute(moved.values({column: func.now()}))  # Before the real sweep can see it.
        return found

    tenant.author("refunds", "Refunding orders", RULE)
    tenant.http.patch("/v1/agents/default/settings", json={"paused": False})
    assert [is_due(hours, skills, "created_at") for hours in (0, 25)] == [False, True]
    assert [is_due(2), is_due(25)] == [False, True]
    tenant.post("/v1/episodes:batch", [{}] * 200)
    assert [is_due(0.5), is_due(2)] == [False, True]
    tenant.http.patch("/v1/agents/default/settings", json={"paused": True})
    assert not is_due(25)

    tenant.http.patch("/v1/agents/default/settings", json={"paused": False})
    sql(update(agents).values(last_curated_at=func.now() - timedelta(days=2)), agents)
    curating.ask_for_due(services.core)
    eventually(
        lambda: sql(select(agents).where(agents.c.last_curated_at > func.now() - timedelta(hours=1)), agents)
    )


def test_a_replay_learns_from_the_newest_runs_again_and_counts_nothing_twice(tenant, sql):
    for _ in range(3):
        tenant.record_failure(TASK, RULE, recall_id=tenant.recall(TASK)["recall_id"])
        tenant.learn()
    learned_at = select(episodes.c.learned_at).order_by(episodes.c.id)
    before, times = tenant.get("/v1/skills"), sql(learned_at, episodes)

    assert tenant.post("/v1/agents/default/replay", {"limit": 2}) == {"episodes": 2, "status": "scheduled"}
    tenant.learn()

    assert [now > then for now, then in zip(sql(learned_at, episodes), times, strict=True)] == [
        False,
        True,
        True,
    ]
    assert tenant.get("/v1/skills") == before
    assert before[0]["uses"] == 2
    assert "limit" in complaint(tenant.http.post("/v1/agents/default/replay", json={"limit": 5001}))
