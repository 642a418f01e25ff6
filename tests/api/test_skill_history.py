from dataclasses import replace

import pytest

from afterwit.learning.labels import Label
from afterwit.models import ChangeSource, LabelSource, OpType, RecallRequest
from afterwit.models.skills import checksum_of
from afterwit.service.access import Caller
from afterwit.service.recall import recall
from afterwit.service.skills import changes
from afterwit.store import evidence, scopes, skill_files, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.records import Op
from afterwit.store.scopes import ScopeKey
from tests.api.packs_support import NO_OPS, give_feedback, ops_in_force
from tests.api.support import served, told
from tests.api.test_skill_import import document, imported
from tests.api.test_skills import markdown

TASK = "Refunding orders"


@pytest.fixture
def submit(services, tenant):
    def submit(op_for, source=ChangeSource.evolution, agent="default"):
        with services.core.database.transaction(tenant.id) as tx:
            revision = scopes.advance_one(tx, ScopeKey(agent))
            op = op_for(*skills.named(tx, agent, ["refunds"])[0].rules)
            return changes.submit(
                services.core, tx, StoredChangeset(agent, "refunds", (op,), source, ""), revision
            )

    return submit


def reword(rule):
    return Op(OpType.update, replace(rule, content="Verify it twice."), rule)


def delete(tenant, skill_id):
    return tenant.http.delete(f"/v1/skills/{skill_id}").status_code


def status_of(tenant, changeset):
    return tenant.get(f"/v1/changesets/{changeset.id}/proposal")["status"]


def test_a_rollback_is_a_new_version_equal_to_the_old_one(tenant):
    skill_id = tenant.author("refunds", TASK, "Verify identity", "Issue refund")["skill_id"]
    first = markdown(tenant, "refunds").text
    tenant.author("refunds", "Other", "Issue refund", "Apologize", "Verify identity")

    assert tenant.post(f"/v1/skills/{skill_id}/rollback", {"version": 1}) == {"version": 3}

    three, two, one = tenant.get("/v1/skills/refunds/versions")
    assert (three["source"], two["description"]) == ("rollback:v1", "Other")
    assert (three["bullets"], three["description"]) == (one["bullets"], TASK)
    assert markdown(tenant, "refunds").text == first.replace('version: "1"', 'version: "3"')
    assert tenant.author("refunds", TASK, "Verify identity", "Issue refund")["status"] == "unchanged"
    assert tenant.get("/v1/skills/refunds/versions", limit=1, after=3) == [two]
    assert tenant.http.post(f"/v1/skills/{skill_id}/rollback", json={"version": 9}).status_code == 404


def test_a_rollback_restores_an_import_and_its_files(tenant):
    skill_id = imported(tenant, document(), {"a": b"1", "b": b"1"})["skill_id"]
    first = tenant.get("/v1/skills/refunds/export")
    imported(tenant, document("- Be brief.\n"), {"a": b"2", "c": b"1"})
    changed = tenant.get("/v1/skills/refunds/diff")

    tenant.post(f"/v1/skills/{skill_id}/rollback", {"version": 1})

    assert changed["diff"].endswith("-- Verify identity.\n+- Be brief.\n")
    assert changed["files"] == {"a": "changed", "b": "removed", "c": "added"}
    assert tenant.get("/v1/skills/refunds/export") == first | {"version": 3}


@pytest.mark.parametrize("action", ["rollback", "archive"])
def test_a_running_canary_ends_with_a_rollback_or_an_archive(tenant, submit, action):
    skill_id = imported(tenant, document())["skill_id"]
    tried = submit(reword)
    assert status_of(tenant, tried) == "canary"

    tenant.post(f"/v1/skills/{skill_id}/{action}", {"version": 1})

    assert status_of(tenant, tried) == "rejected"


def test_learning_does_not_revive_an_archived_skill_but_a_reviewer_does(tenant):
    tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
    tenant.learn()
    [skill] = tenant.get("/v1/skills")
    tenant.post(f"/v1/skills/{skill['id']}/archive")

    tenant.record_failure("Refund order 4412", "Refunds must name the currency")
    tenant.learn()
    assert skill["name"] not in served(tenant, "Refund order 4413")

    tenant.post(f"/v1/skills/{skill['id']}/restore")
    assert skill["name"] in served(tenant, "Refund order 4413")


def test_a_deleted_skill_is_gone_at_once_and_its_topic_still_learns(tenant):
    tenant.record_failure("Refund order 4411", "Refunds must quote the policy")
    tenant.learn()
    [skill] = tenant.get("/v1/skills")
    assert "quote the policy" in told(tenant, "Refund order 4413")

    assert (delete(tenant, skill["id"]), delete(tenant, skill["id"])) == (204, 404)

    assert told(tenant, "Refund order 4413") == ""
    assert tenant.get("/v1/changesets", status="") == []
    tenant.record_failure("Refund order 4412", "Refunds must name the currency")
    tenant.learn()
    assert tenant.rules() == ["Refunds must name the currency"]


def test_a_deleted_skill_leaves_the_active_packs_merge_on_every_replica(services, tenant):
    shared = ("Confirm the order number.", "Refund to the original card.")
    bullets = [*({"content": rule} for rule in shared), {"content": "Apologise once.", "section": "notes"}]
    doomed = tenant.author("refunds", "Use to refund an order.", bullets=bullets)["skill_id"]
    tenant.author("order-refunds", "Use when refunding an order.", *shared)
    give_feedback(tenant)
    tenant.learn()

    def on_replica():
        return recall(services.core, Caller(tenant.id, "test"), RecallRequest(query=TASK)).instructions

    assert (ops_in_force(tenant)["merge"], "Apologise" in on_replica()) == (1, True)

    delete(tenant, doomed)

    for instructions in (on_replica(), told(tenant, TASK)):
        assert [instructions.count(rule) for rule in (*shared, "Apologise")] == [1, 1, 0]
    tenant.learn()
    assert ops_in_force(tenant) == NO_OPS


def test_a_delete_does_not_wait_for_evidence_that_learning_is_marking(services, tenant):
    skill_id = imported(tenant, document())["skill_id"]
    with services.core.database.autocommit(tenant.id) as tx:
        evidence.put(tx, "default", [evidence.Use(f"ep_{n}", skill_id, [], None) for n in range(3)])

    with services.core.database.transaction(tenant.id) as tx:
        evidence.set_marks(tx, "ep_0", skill_id, helped=[], harmed=[])

        assert delete(tenant, skill_id) == 204
        assert evidence.tally(tx, [skill_id])[skill_id].uses == 1


def test_the_tenants_skill_shows_through_when_its_override_is_deleted(tenant):
    imported(tenant, document("- Be brief."), agent="*")
    override = imported(tenant, document("- Be warm."))
    assert "Be brief." not in told(tenant, TASK)

    delete(tenant, override["skill_id"])

    assert "Be brief." in told(tenant, TASK)


def test_deleting_the_tenants_skill_takes_its_open_changes_and_leaves_overrides(tenant, submit):
    shared = imported(tenant, document(), agent="*")
    imported(tenant, document(), agent="b")
    _, of_override = (submit(reword, ChangeSource.curation, agent) for agent in "ab")

    delete(tenant, shared["skill_id"])

    assert [each["id"] for each in tenant.get("/v1/changesets")] == [of_override.id]
    assert (tenant.rules("a"), tenant.rules("b")) == ([], ["Verify identity."])


def test_a_delete_removes_only_the_files_that_no_version_lists(services, tenant):
    doomed = imported(tenant, document(), {"a": b"own", "b": b"common"})
    imported(tenant, document(name="returns"), {"c": b"common"})
    imported(tenant, document(name="returns"), {})

    delete(tenant, doomed["skill_id"])

    with services.core.database.autocommit(tenant.id) as tx:
        held = skill_files.contents(tx, [checksum_of(b"own"), checksum_of(b"common")])
    assert list(held.values()) == [b"common"]


def test_a_merged_rule_counts_the_evidence_of_the_rule_that_it_absorbed(services, tenant, submit):
    skill_id = imported(tenant, document("- Verify identity.\n- Check who it is.\n"))["skill_id"]
    kept, merged = (rule["id"] for rule in tenant.get("/v1/skills/refunds")["bullets"])
    with services.core.database.transaction(tenant.id) as tx:
        for rule_id in (kept, merged):
            use = evidence.Use(f"ep_{rule_id}", skill_id, [rule_id], Label(1.0, next(iter(LabelSource))))
            evidence.put(tx, "default", [use])
            evidence.set_marks(tx, use.episode_id, skill_id, helped=[rule_id], harmed=[])
    merge = submit(
        lambda first, second: Op(OpType.remove, old=second, merged_into=first.id), ChangeSource.curation
    )

    tenant.post(f"/v1/changesets/{merge.id}/review", {"approve": True})

    [rule] = tenant.get("/v1/skills/refunds")["bullets"]
    assert (rule["used"], rule["helpful"], rule["neutral"]) == (2, 2, 0)
