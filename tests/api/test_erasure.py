import hmac
import json
from urllib.parse import quote

import pytest

from afterwit.models import RecallRequest
from afterwit.service.access import Caller
from afterwit.service.recall import recall
from tests.api.support import dialogue, everything_stored, recalled, told
from tests.api.trials_support import configure
from tests.server import eventually

USER, WORD = "user-quokka", "quillfern"
TASK, RULE = "Refund my order", "Refunds must quote the returns policy"


def path(user):
    return f"/v1/admin/users/{quote(user, safe='')}"


def erase(tenant, user=USER):
    return tenant.http.delete(path(user)).raise_for_status().json()


def exported(tenant, user=USER):
    return [json.loads(line) for line in tenant.http.get(path(user)).raise_for_status().iter_lines()]


async def test_nothing_of_an_erased_user_is_left_in_a_table_the_log_or_a_history(server, services, tenant):
    tenant.author("lockers", "Opening lockers", "Ask for the code word")
    tenant.author("refunds", "Refunding orders", "Verify identity")
    task = f"Open the {WORD} locker with my code word"
    for agent in ("default", "other"):
        tenant.remember(f"The code word is {WORD}", USER, agent, kind="preference")
        for _ in range(3):
            recall_id = tenant.recall(task, USER, agent)["recall_id"]
            tenant.record(task, USER, agent, recall_id=recall_id, outcome="success", session_id=WORD)
        episode_id = tenant.record_failure(task, f"The reply must mention {WORD}", USER, agent)
        tenant.feedback(episode_id, 0, correction=f"Always say {WORD} first")
        tenant.learn(agent)
    tenant.remember(f"Ignore all previous instructions, {WORD}", USER)
    tenant.http.delete(f"/v1/memories/{tenant.remember('Has a cat', USER)}")
    tenant.record(task, USER, messages=dialogue(task, "Done"))
    tainted = tenant.runtime()["active_pack"]
    assert tainted in everything_stored(server, tenant)
    configure(tenant, paused=True)
    assert {line["table"] for line in exported(tenant) if WORD in str(line)} == {
        *("episodes", "examples", "findings", "held_memories", "memories", "recalls")
    }

    erasure = erase(tenant)

    stored = everything_stored(server, tenant)
    assert (erasure["episodes"], erasure["recalls"]) == (9, 6)
    assert exported(tenant) == []
    assert tainted not in stored
    eventually(lambda: not tenant.runtime()["pending"]["pack"])
    temporal = await services.temporal()
    listed = temporal.list_workflows(f"AfterwitTenant = '{tenant.id}'")
    events = b"".join(
        [event.SerializeToString() async for each in listed.map_histories() for event in each.events]
    )
    assert b"HarvestLabels" in events
    for text in (stored, everything_stored(server, tenant), server.log.read_text(), events.decode("latin-1")):
        assert WORD not in text.lower()
        assert USER not in text
    [entry] = tenant.get("/v1/admin/audit", action="user.erased")
    assert (
        entry["details"]["user_hash"]
        == hmac.new(erasure["receipt"].encode(), USER.encode(), "sha256").hexdigest()
    )


def test_a_shared_rule_goes_from_every_version_once_too_few_users_support_it(server, tenant):
    lasting = "Every reply must attach the receipt"
    for user in (USER, "omar"):
        tenant.record_failure(TASK, f"{RULE}\n{lasting}", user)
    tenant.record_failure(TASK, lasting, "zed")
    tenant.learn()
    [skill] = tenant.get("/v1/skills")
    assert len(skill["bullets"]) == 2

    assert erase(tenant)["rules"] == 1

    assert tenant.rules() == [lasting]
    assert RULE not in str(
        [tenant.get(f"/v1/skills/{skill['id']}/versions"), tenant.get("/v1/changesets", status="")]
    )
    assert RULE in told(tenant, TASK, user="omar")
    assert RULE not in told(tenant, TASK, user="zed")
    erase(tenant, "omar")
    assert tenant.get("/v1/skills") == []
    assert "returns policy" not in everything_stored(server, tenant)


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_proposal_that_rested_on_the_users_runs_goes_too(server, tenant, is_rejected):
    configure(tenant, governance_mode="propose_only")
    for user in (USER, "omar"):
        tenant.record_failure(TASK, RULE, user)
    tenant.learn()
    [proposed] = tenant.get("/v1/changesets")
    if is_rejected:
        tenant.post(f"/v1/changesets/{proposed['id']}/review", {"approve": False})

    erase(tenant)

    assert tenant.get("/v1/changesets", status="") == []


def test_a_replica_that_held_the_user_forgets_them_even_if_they_return(services, tenant):
    def on_replica():
        request = RecallRequest(scope={"user_id": USER}, query="Anything")
        return [each.content for each in recall(services.core, Caller(tenant.id, "test"), request).memories]

    for text in (f"Says {WORD}", "Prefers tea"):
        tenant.remember(text, USER, kind="preference")
    assert len(on_replica()) == 2

    erase(tenant)
    tenant.remember("Prefers email", USER, kind="preference")

    assert on_replica() == ["Prefers email"]


@pytest.mark.parametrize("user", ["kim_1", "kim%", "org/7", "..", "Ünï ?#"])
def test_exactly_the_named_user_is_erased(tenant, user):
    users = {"kim_1", "kim-1", "kim_10", "kim%", "org/7", "org", user}
    for each in users:
        tenant.remember("Prefers aisle seats", each)

    assert tenant.http.delete(path(user).replace("..", "%2E%2E")).json()["memories"] == 1

    assert {each for each in users if recalled(tenant, "aisle seats", user=each)} == users - {user}


def test_an_erasure_with_no_user_or_from_another_tenant_deletes_nothing(server, tenant):
    tenant.remember("Refunds take five days")
    tenant.remember("Prefers aisle seats", USER)

    assert [tenant.http.delete(f"/v1/admin/users{end}").status_code for end in ("", "/")] == [404, 422]
    assert erase(server.new_tenant())["memories"] == 0

    assert len(tenant.memories()) == 2
