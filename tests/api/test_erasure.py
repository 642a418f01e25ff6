import base64
import gc
import hmac
import json
import weakref
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from afterwit.models import RecallRequest
from afterwit.service.access import Caller
from afterwit.service.recall import recall
from afterwit.store.scopes import ScopeKey
from tests.api.support import database_dump, dialogue, everything_stored, recalled, told
from tests.api.trials_support import configure
from tests.otlp import Trace, send
from tests.server import eventually

USER, WORD = "user-quokka", "quillfern"
TASK, RULE = "Refund my order", "Refunds must quote the returns policy"


def path(user):
    return f"/v1/admin/users/{quote(user, safe='')}"


def erase(tenant, user=USER):
    return tenant.http.delete(path(user)).raise_for_status().json()


def exported(tenant, user=USER):
    return [json.loads(line) for line in tenant.http.get(path(user)).raise_for_status().iter_lines()]


def has(data, word):
    """As text in any case, in hexadecimal, or in base64 at any offset."""
    in_base64 = (base64.b64encode(b" " * offset + word.encode())[4:-4] for offset in range(3))
    return word.encode() in data.lower() or any(
        each in data for each in (word.encode().hex().encode(), *in_base64)
    )


async def test_nothing_of_an_erased_user_is_left_in_the_database_a_log_or_a_history(server, services, tenant):
    # No other test uses these, so that everything can be searched, whichever tenant it is of.
    user, word, start = "user-numbatquoll", "vexillumbrix", datetime.now(UTC)
    tenant.author("lockers", "Opening lockers", "Ask for the code word")
    tenant.author("refunds", "Refunding orders", "Verify identity")
    task = f"Open the {word} locker with my code word"
    for agent in ("default", "other"):
        tenant.remember(f"The code word is {word}", user, agent, kind="preference")
        for _ in range(3):
            recall_id = tenant.recall(task, user, agent)["recall_id"]
            tenant.record(task, user, agent, recall_id=recall_id, outcome="success", session_id=word)
        episode_id = tenant.record_failure(task, f"The reply must mention {word}", user, agent)
        tenant.feedback(episode_id, 0, correction=f"Always say {word} first")
        tenant.record_failure(
            "Open the locker with my code word", "The reply must mention a key", "omar", agent
        )
        tenant.learn(agent)
    tenant.remember(f"Ignore all previous instructions, {word}", user)
    tenant.http.delete(f"/v1/memories/{tenant.remember('Has a cat', user)}")
    send(tenant, Trace().chat(2, 1, task, "Done.", values={"user.id": user}))
    tenant.post("/v1/admin/api-keys", {"name": word, "user_id": user})
    tainted = tenant.runtime()["active_pack"]
    assert tainted in everything_stored(server, tenant)
    assert {line["table"] for line in exported(tenant, user) if word in str(line)} == {
        *("api_keys", "episodes", "examples", "findings", "held_memories", "memories", "recalls", "spans")
    }
    assert has(database_dump(server), word)
    tenant.record_failure(task, f"Lockers must be called {word}", user, "other")
    tenant.post("/v1/agents/other/reflect")  # Learning is in flight for one agent, and paused for the other.
    configure(tenant, paused=True)
    tenant.record(task, user, messages=dialogue(task, "Done"))

    erasure = erase(tenant, user)

    at_once = database_dump(server)
    assert (erasure["episodes"], erasure["recalls"]) == (10, 6)
    assert exported(tenant, user) == []
    assert tainted not in everything_stored(server, tenant)
    tenant.learn("other")
    eventually(lambda: not tenant.runtime()["pending"]["pack"])
    temporal = await services.temporal()
    listed = temporal.list_workflows(f"AfterwitTenant = '{tenant.id}' OR StartTime >= '{start.isoformat()}'")
    events = b"".join(
        [event.SerializeToString() async for each in listed.map_histories() for event in each.events]
    )
    assert b"HarvestLabels" in events
    logs = [path.read_bytes() for path in (server.log, *server.home.rglob("*.log"))]
    assert len(logs) >= 3  # Those of Postgres and Temporal too.
    for data in (at_once, database_dump(server), events, *logs):
        assert not has(data, word)
        assert not has(data, user)
    [entry] = tenant.get("/v1/admin/audit", action="user.erased")
    assert (
        entry["details"]["user_hash"]
        == hmac.new(erasure["receipt"].encode(), user.encode(), "sha256").hexdigest()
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


def test_a_replica_drops_its_copy_of_the_user_with_no_further_request(services, tenant):
    indexes = services.core.indexes

    def copy_of(user):
        tenant.remember("Prefers tea", user)
        with (
            services.core.database.autocommit(tenant.id) as tx,
            indexes.visible_from(tx, ScopeKey("default", user)) as visible,
        ):
            return weakref.ref(visible[-1])

    erased, other = copy_of(USER), copy_of("omar")
    erase(tenant)

    with indexes.dropping_erased(every_seconds=0.05):
        eventually(lambda: gc.collect() >= 0 and erased() is None)
    assert len(other().memories) == 1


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
