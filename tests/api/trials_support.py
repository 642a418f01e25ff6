from afterwit.learning.skill_document import rule_id
from afterwit.models import ChangeSource, OpType, Section
from afterwit.service.skills import changes
from afterwit.store import scopes, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey

TASK, OLD, NEW = "Refund an order", "Verify identity", "Verify identity by postcode"


def author_refunds(tenant, agent="default"):
    return tenant.author("refunds", "Refunding orders", OLD, "Issue the refund", agent=agent)["skill_id"]


def start_canary(services, tenant):
    """Tries NEW in the place of OLD, and gives the canary's id."""
    skill_id = author_refunds(tenant)
    with services.core.database.transaction(tenant.id) as tx:
        revision = scopes.advance_one(tx, ScopeKey("default"))
        op = Op(
            OpType.update, StoredRule(rule_id(NEW), Section.steps, NEW), skills.get(tx, skill_id).rules[0]
        )
        draft = StoredChangeset("default", "refunds", (op,), ChangeSource.evolution, "")
        changes.submit(services.core, tx, draft, revision)
        return skills.get(tx, skill_id).candidate.canary_id


def configure(tenant, agent="default", **settings):
    tenant.http.patch(f"/v1/agents/{agent}/settings", json=settings).raise_for_status()


def insights(tenant, agent="default"):
    return tenant.get(f"/v1/agents/{agent}/insights")


def arm_of(recall):
    return "held_out" if recall["holdout"] else recall["skills"][0]["arm"]


def recalls_by_arm(tenant, each):
    """Recalls by new users, as (user, recall), until both arms have that many."""
    arms, number = {}, 0
    while len(arms) < 2 or min(map(len, arms.values())) < each:
        user, number = f"user-{number}", number + 1
        assert number < 1000, arms.keys()
        recall = tenant.recall(TASK, user)
        arms.setdefault(arm_of(recall), []).append((user, recall))
    return {arm: recalls[:each] for arm, recalls in arms.items()}


def record_all(tenant, recalls, outcome):
    runs = [
        {"scope": {"user_id": user}, "task": TASK, "recall_id": recall["recall_id"], "outcome": outcome}
        for user, recall in recalls
    ]
    return tenant.post("/v1/episodes:batch", runs)["episode_ids"]
