import json
from datetime import timedelta

import pytest
from sqlalchemy import update
from tenacity import retry, stop_after_delay, wait_fixed

from afterwit.service import canaries
from afterwit.service.canaries import Standing
from afterwit.store.tables import experiments
from tests.api.trials_support import (
    NEW,
    OLD,
    TASK,
    arm_of,
    configure,
    insights,
    recalls_by_arm,
    record_all,
    start_canary,
)
from tests.server import eventually


@pytest.fixture
def canary_id(services, tenant):
    return start_canary(services, tenant)


@pytest.fixture
async def following(services, tenant, canary_id):
    """The canary's workflow, once it has had its first look and gone to sleep."""
    handle = (await services.temporal()).get_workflow_handle(
        f"Canary/{tenant.id}/default/{canary_id}", result_type=Standing
    )
    await is_asleep(handle)
    return handle


@retry(stop=stop_after_delay(60), wait=wait_fixed(0.05))
async def is_asleep(handle):
    assert any(e.HasField("timer_started_event_attributes") for e in (await handle.fetch_history()).events)


def test_each_arm_is_served_its_own_rules_and_skill_view_shows_the_incumbent(tenant, canary_id):
    arms = recalls_by_arm(tenant, 1)

    for arm, rule in (("incumbent", OLD), ("candidate", NEW)):
        [(user, recall)] = arms[arm]
        assert recall["skills"][0]["bullets"][0]["content"] == rule
        assert f"{rule}\n" in recall["instructions"]
        assert {arm_of(tenant.recall(TASK, user, session_id=str(n))) for n in range(10)} == {arm}
    assert NEW not in tenant.http.get("/v1/skills/refunds/SKILL.md").text
    assert arm_of(tenant.recall(TASK, arms["candidate"][0][0], as_of="2999-01-01T00:00:00Z")) is None


@pytest.mark.parametrize(
    ("winner", "status", "rule"), [("candidate", "promoted", NEW), ("incumbent", "rejected", OLD)]
)
async def test_the_runs_wake_the_workflow_and_the_better_arm_stays(tenant, following, winner, status, rule):
    for arm, recalls in recalls_by_arm(tenant, 20).items():
        record_all(tenant, recalls, "success" if arm == winner else "failure")
    tenant.post("/v1/agents/default/reflect")

    assert (await following.result()).status == status
    history = await following.fetch_history()
    assert any(event.HasField("workflow_execution_signaled_event_attributes") for event in history.events)
    assert len(history.events) < 40
    assert tenant.rules()[0] == rule
    assert arm_of(tenant.recall(TASK)) is None
    [canary] = insights(tenant)["experiments"]
    assert (canary["status"], canary["incumbent_n"], canary["candidate_n"]) == (status, 20, 20)
    if winner == "candidate":
        assert tenant.get("/v1/skills/refunds")["bullets"][0]["used"] == 20


def test_a_user_counts_once_however_many_runs_they_send(tenant, canary_id):
    for arm, [(user, first)] in recalls_by_arm(tenant, 1).items():
        recalls = [(user, first)] * 20 + [(user, tenant.recall(TASK, user)) for _ in range(20)]
        record_all(tenant, recalls, "success" if arm == "candidate" else "failure")
    tenant.learn()

    [canary] = insights(tenant)["experiments"]
    assert (canary["status"], canary["incumbent_n"], canary["candidate_n"]) == ("running", 1, 1)


def test_the_conversations_of_an_agent_with_one_user_are_drawn_apart(tenant, canary_id):
    configure(tenant, single_user=True)

    arms = {arm_of(tenant.recall(TASK, "owner", session_id=str(n))) for n in range(30)}

    assert arms == {"incumbent", "candidate"}


def test_a_skill_that_was_only_listed_exposes_no_one(tenant, canary_id):
    recall = tenant.recall(TASK, "ann", max_skills=0)
    episode_id = tenant.record(TASK, "ann", recall_id=recall["recall_id"], outcome="success")
    tenant.post("/v1/agents/default/reflect")
    eventually(lambda: tenant.episode(episode_id)["learning"]["reward"])

    [canary] = insights(tenant)["experiments"]
    assert [(each["name"], each["arm"]) for each in recall["skill_index"]] == [("refunds", None)]
    assert canary["incumbent_n"] + canary["candidate_n"] == 0


async def test_the_workflow_finishes_when_a_conflict_ends_its_canary(tenant, following):
    tenant.author("refunds", "Refunding orders", "Ask for a passport")

    assert (await following.result()).status == "expired"


def test_after_fourteen_days_the_incumbent_stays(services, tenant, canary_id):
    with services.core.database.transaction(tenant.id) as tx:
        earlier = experiments.c.created_at - timedelta(days=14)
        tx.connection.execute(update(experiments).where(tx.owns(experiments)).values(created_at=earlier))

    first, again = (canaries.weigh(services.core, tenant.id, canary_id) for _ in range(2))

    assert (first.status, first) == ("expired", again)
    assert tenant.rules()[0] == OLD


def test_the_export_names_each_runs_arm(tenant, canary_id):
    [(_, recall)] = candidates = recalls_by_arm(tenant, 1)["candidate"]
    record_all(tenant, candidates, "success")

    run = json.loads(tenant.http.get("/v1/agents/default/export").text)

    skill_id = recall["skills"][0]["id"]
    assert run["served"] == [
        {"skill_id": skill_id, "version": 1, "arm": "candidate", "exp": canary_id, "loaded": False}
    ]


async def test_deleting_the_skill_ends_its_canary_at_once_and_late_runs_are_still_learned(tenant, following):
    arms = recalls_by_arm(tenant, 1)

    tenant.http.delete(f"/v1/skills/{tenant.get('/v1/skills/refunds')['id']}").raise_for_status()

    assert (await following.result()).status == "expired"
    events = (await following.fetch_history()).events
    assert any(event.HasField("workflow_execution_signaled_event_attributes") for event in events)
    record_all(tenant, arms["candidate"] + arms["incumbent"], "failure")
    assert tenant.learn()["learned"] == 2
    assert (tenant.recall(TASK)["instructions"], insights(tenant)["experiments"]) == ("", [])
