"""Changes as curation and evolution submit them, against the server's own database."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterwit.learning.skill_document import rule_id
from afterwit.models import ChangeSource, OpType, Section
from afterwit.service.skills import changes
from afterwit.service.skills.ops import apply_ops, ops_between
from afterwit.service.skills.versions import blank_skill
from afterwit.store import scopes, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey
from tests.api.support import at_once

VERIFY, REFUND = "Verify identity", "Issue the refund"


def rule(content):
    return StoredRule(rule_id(content), Section.steps, content)


@pytest.fixture
def submit(services, tenant):
    tenant.author("refunds", "Refunding orders", VERIFY, REFUND)

    def submit(old=None, new=None, source=ChangeSource.curation, name="refunds"):
        with services.core.database.transaction(tenant.id) as tx:
            revision = scopes.advance_one(tx, ScopeKey("default"))
            held = {each.content: each for each in skills.named(tx, "default", [name])[0].rules}
            op_type = OpType.update if old and new else OpType.remove if old else OpType.add
            draft = StoredChangeset(
                "default", name, (Op(op_type, new and rule(new), held.get(old)),), source, ""
            )
            return changes.submit(services.core, tx, draft, revision)

    return submit


def approve(tenant, changeset):
    return tenant.post(f"/v1/changesets/{changeset.id}/review", {"approve": True})


def statuses(tenant, *changesets):
    known = {each["id"]: each["status"] for each in tenant.get("/v1/changesets", status="")}
    return [known[each.id] for each in changesets]


def test_an_edit_still_applies_in_its_place_after_an_unrelated_addition(tenant, submit):
    edit = submit(VERIFY, "Verify identity by postcode")
    submit(new="Say sorry")

    assert (edit.status, edit.risk) == ("pending", "medium")
    assert approve(tenant, edit)["status"] == "applied"
    assert tenant.rules() == ["Verify identity by postcode", REFUND, "Say sorry"]


def test_a_true_conflict_fails_and_names_the_rule(tenant, submit):
    edit = submit(VERIFY, "Verify identity by postcode")
    tenant.author("refunds", "Refunding orders", "Ask for a passport", REFUND)

    reviewed = approve(tenant, edit)

    assert reviewed["status"] == "failed"
    assert edit.ops[0].old.id in reviewed["reason"]
    assert tenant.rules() == ["Ask for a passport", REFUND]


def test_a_removal_always_waits_for_a_reviewer_and_is_queued_once(submit):
    removal = submit(VERIFY, source=ChangeSource.evolution)

    assert (removal.status, removal.risk) == ("pending", "high")
    assert submit(VERIFY, source=ChangeSource.evolution) is None


def test_two_additions_to_one_version_both_end_up_in_the_skill(tenant, submit):
    tenant.http.patch("/v1/agents/default/settings", json={"governance_mode": "propose_only"})
    both = [submit(new="Say sorry"), submit(new="Close the ticket")]

    assert [each["status"] for each in at_once(lambda each: approve(tenant, each), both)] == ["applied"] * 2
    assert set(tenant.rules()) == {VERIFY, REFUND, "Say sorry", "Close the ticket"}


def test_a_change_to_a_skill_of_the_whole_tenant_makes_an_override(tenant, submit):
    tenant.author("shared-tone", "How to sound", "Be brief", agent="*")

    submit(new="Use no emoji", name="shared-tone")

    assert tenant.rules("other") == ["Be brief"]
    assert tenant.rules() == [VERIFY, REFUND, "Be brief", "Use no emoji"]


def test_a_learned_override_can_be_compared_with_what_it_copied_and_rolled_back_to_it(tenant, submit):
    tenant.author("shared-tone", "How to sound", "Be brief", agent="*")
    made = submit(new="Use no emoji", name="shared-tone")

    [proposed] = tenant.get(f"/v1/changesets/{made.id}/proposal")["skills"]
    assert "Be brief" in proposed["current_skill_md"]
    assert tenant.get("/v1/skills/shared-tone/diff")["diff"] == proposed["diff"]
    tenant.post(f"/v1/skills/{made.skill_id}/rollback", {"version": 1})
    assert tenant.rules() == [VERIFY, REFUND, "Be brief"]


def test_one_canary_runs_at_a_time_and_a_conflict_hands_over_to_the_next(tenant, submit):
    first = submit(VERIFY, "Verify identity by postcode", ChangeSource.evolution)
    second = submit(REFUND, "Issue the refund within a day", ChangeSource.evolution)
    submit(new="Say sorry")
    assert statuses(tenant, first, second) == ["canary", "approved"]

    tenant.author("refunds", "Refunding orders", REFUND)

    assert statuses(tenant, first, second) == ["failed", "canary"]
    assert tenant.rules() == [REFUND]


WORDS = st.lists(st.sampled_from(["ask", "check", "quote", "send", "wait"]), min_size=1, max_size=2).map(
    " ".join
)
RULES = st.dictionaries(st.integers(0, 5), WORDS).map(
    lambda texts: [replace(rule(str(number)), content=f"{text} {number}") for number, text in texts.items()]
)


@given(RULES, RULES)
def test_the_edits_between_two_sets_of_rules_turn_one_into_the_other(held, due):
    created = [Op(OpType.create_skill, description="Refunds"), *ops_between([], held)]
    skill = apply_ops(blank_skill("agent", "refunds"), created)

    once = apply_ops(skill, ops_between(held, due))

    assert set(once.rules) == set(due)
    assert apply_ops(once, ops_between(held, due)).rules == once.rules


def test_even_an_addition_by_evolution_is_left_to_a_canary(submit):
    assert submit(new="Say sorry", source=ChangeSource.evolution).status == "canary"
