import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from afterwit.retrieval.embedder import EmbedderUnavailableError
from afterwit.service import retention
from afterwit.service.policy import Policy
from afterwit.store import deliveries, episodes, recalls
from tests.api.packs_support import CHARGES, UNSEEN, author_desk, configure, run
from tests.api.support import dialogue, everything_stored, served, told

WORD, TASK, RULE = "quillfern", "Refund my order", "Refunds must quote the returns policy"


@pytest.fixture
def after(services, tenant):
    """Applies retention to the tenant as of so many days from now, and gives the counts that are not zero."""

    def apply(days, **changes):
        now = datetime.now(UTC) + timedelta(days=days)
        purged = retention.apply_retention(replace(services.core, **changes), now, tenant.id)
        return purged.model_dump(exclude_defaults=True, exclude={"has_more"})

    return apply


def test_text_expires_while_lessons_and_evidence_stay_and_the_user_can_still_be_erased(server, tenant, after):
    skill = tenant.author("lockers", "Opening lockers", "Ask for the code word")["skill_id"]
    said = f"Open the {WORD} locker"
    fields = {
        "messages": dialogue(said, WORD),
        "tool_calls": [{"name": "open", "arguments": {"code": WORD}, "result": WORD}],
        "metadata": {"note": WORD},
        "error": WORD,
        "idempotency_key": "first",
    }
    episode_id = run(tenant, said, "ines", **fields)
    tenant.feedback(episode_id, 1, comment=f"Thanks for {WORD}")
    tenant.recall(f"Where is {WORD}?", "ines")
    tenant.record(said, "ines", skills_loaded=["lockers"], outcome="success")
    tenant.record_failure(f"{TASK} of {WORD} seeds", RULE, "ines")
    tenant.record_failure(TASK, RULE, "omar")
    tenant.learn()
    before = tenant.get("/v1/skills")

    assert after(89) == {}
    assert after(91) == {"episodes": 4, "recalls": 3}
    assert after(91) == {}

    assert WORD not in everything_stored(server, tenant)
    assert tenant.get("/v1/skills") == before
    assert tenant.get(f"/v1/skills/{skill}")["uses"] == 2
    assert RULE in told(tenant, "I want a refund for my order", user="zed")
    assert tenant.record(said, "ines", **fields) == episode_id
    assert tenant.episode(episode_id)["learning"]["reward"] == 1
    erased = tenant.http.delete("/v1/admin/users/ines").json()
    assert (erased["episodes"], erased["rules"]) == (3, 1)
    assert tenant.get(f"/v1/skills/{skill}")["uses"] == 0


def test_the_router_is_trained_on_labels_whose_queries_have_expired(tenant, after):
    author_desk(tenant)
    for query in CHARGES:
        run(tenant, query, skills_loaded=["ledger"], outcome="success")
    run(tenant, CHARGES[0], "ines", outcome="success")
    tenant.learn()
    after(91)

    tenant.http.delete("/v1/admin/users/ines").raise_for_status()  # It drops every pack.

    assert tenant.learn()["handoff"] == "learned_router"
    assert served(tenant, UNSEEN)[0] == "ledger"


def test_only_the_labels_that_a_router_still_learns_from_keep_a_vector(services, tenant, after, monkeypatch):
    monkeypatch.setattr(retention, "WINDOW", 2)
    for query in CHARGES[:3]:
        run(tenant, query, outcome="success")
    tenant.learn()

    class Down:
        model = services.core.embedder.model

        def embed(self, texts):
            raise EmbedderUnavailableError

    assert after(91, embedder=Down()) == {"episodes": 3}
    assert after(91) == {"recalls": 3}

    with services.core.database.autocommit(tenant.id) as tx:
        labels = recalls.newest_labelled(tx, "default", 3)
    assert [(each.query, bool(each.vector)) for each in labels] == [("", True), ("", True), ("", False)]


def test_old_queries_are_embedded_together_and_one_with_no_label_is_outlived_too(
    services, tenant, after, monkeypatch
):
    monkeypatch.setattr(retention, "WINDOW", 2)
    run(tenant, TASK)
    for query in CHARGES[:3]:
        run(tenant, query, outcome="success")
    tenant.learn()
    embedder = Mock(wraps=services.core.embedder, model=services.core.embedder.model)

    assert after(91, embedder=embedder)["recalls"] == 4

    [call] = embedder.embed.call_args_list
    assert sorted(call.args[0]) == sorted(CHARGES[1:3])


def test_a_run_that_expires_unlearned_says_so_and_its_outcome_still_counts(server, tenant, after):
    skill = tenant.author("refunds", "Refunding orders", "Verify identity")["skill_id"]
    configure(tenant, paused=True)
    episode_id = run(tenant, TASK, verification={"passed": False, "details": f"Must say {WORD}"})

    assert after(91) == {"episodes": 1, "unlearned": 1, "recalls": 1}

    assert WORD not in everything_stored(server, tenant)
    assert "expired" in str(tenant.runtime()["last_failure"])
    [entry] = tenant.get("/v1/admin/audit", action="episodes.expired_unlearned")
    assert entry["details"] == {"episodes": 1}
    configure(tenant, paused=False)
    tenant.learn()
    learning = tenant.episode(episode_id)["learning"]
    assert (learning["reason"], learning["reward"]) == (retention.UNLEARNED, 0)
    assert tenant.get(f"/v1/skills/{skill}")["uses"] == 1


def test_an_expired_run_keeps_its_label_in_a_replay_and_later_feedback_expires_in_turn(tenant, after):
    episode_id = tenant.record(messages=dialogue(TASK, "Done.", "Perfect, thank you!"))
    tenant.learn()
    after(91)

    tenant.post("/v1/agents/default/replay", {})
    tenant.learn()
    assert tenant.episode(episode_id)["learning"]["label_source"] == "scanner"

    tenant.feedback(episode_id, 1, comment=WORD)
    tenant.learn()
    assert after(89) == {}
    assert after(91)["episodes"] == 1
    assert tenant.episode(episode_id)["feedback"]["comment"] is None


def test_expired_runs_keep_their_lessons_in_a_replay_and_can_be_exported_and_corrected(tenant, after):
    correction = "Always attach the receipt to a refund"
    episode_id, _ = (tenant.record_failure(TASK, RULE, user) for user in ("ines", "omar"))
    tenant.learn()
    after(91)

    tenant.post("/v1/agents/default/replay", {})
    tenant.feedback(episode_id, 0, correction=correction)
    tenant.learn()

    assert tenant.rules() == [RULE]
    assert RULE in told(tenant, TASK, user="zed")
    assert correction in told(tenant, TASK, user="ines")
    exported = map(json.loads, tenant.http.get("/v1/agents/default/export").iter_lines())
    assert [(each["task"], each["reward"]) for each in exported] == [(None, 0), (None, 0)]


def test_a_run_ages_from_its_arrival_and_one_in_use_waits_for_the_next_sweep(server, services, tenant, after):
    other = server.new_tenant()
    for each in (tenant, other):
        configure(each, paused=True)
    episode_id, others = tenant.record(TASK, occurred_at="2020-01-01T00:00:00Z"), other.record(TASK)

    assert after(0) == {}
    assert after(9999, policy=Policy(episode_retention_days=0, audit_retention_days=0)) == {}
    with services.core.database.transaction(tenant.id) as tx:
        episodes.lock(tx, [episode_id])
        assert after(91) == {}
    assert after(91)["episodes"] == 1
    with closing(other.http):
        assert other.episode(others)["task"] == TASK


def test_old_audit_entries_and_finished_deliveries_are_deleted(services, tenant, after):
    with services.core.database.transaction(tenant.id) as tx:
        for delivery_id in ("sent", "waiting"):
            deliveries.add(tx, delivery_id, "default")
        deliveries.count_attempt(tx, "sent", None)

    assert after(364) == {}
    assert after(366) == {"audit_entries": 1, "deliveries": 1}

    assert tenant.get("/v1/admin/audit") == []
    assert [each["id"] for each in tenant.get("/v1/admin/webhook-deliveries")] == ["waiting"]
