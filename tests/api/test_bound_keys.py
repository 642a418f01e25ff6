from concurrent.futures import ThreadPoolExecutor

import pytest

from afterwit.service.access import Caller, hash_secret
from afterwit.service.users import erase_user
from afterwit.store import episodes
from tests.api.mcp_support import call_tool
from tests.api.support import everything_stored, recalled
from tests.otlp import Trace, request, send, tools
from tests.server import Tenant, eventually

KEYS = "/v1/admin/api-keys"
ANN, BOB = ({"agent": "support", "user": user} for user in ("ann", "bob"))


@pytest.fixture
def bind(server, tenant):
    clients = []

    def bound(**binding):
        key = tenant.post(KEYS, {"name": "bound", **binding})["key"]
        clients.append(server.client(key))
        return Tenant(tenant.id, key, clients[-1])

    yield bound
    for client in clients:
        client.close()


@pytest.fixture
def ann(bind):
    return bind(agent_id="support", user_id="ann")


def owners(rows):
    return [(row["agent_id"], row["user_id"]) for row in rows]


def test_a_listed_key_shows_its_binding(tenant, ann):
    assert owners(tenant.get(KEYS)) == [(None, None), ("support", "ann")]


@pytest.mark.parametrize("scope", ["review", "admin"])
def test_a_bound_key_cannot_have_a_scope_that_would_widen_it(tenant, scope):
    response = tenant.http.post(
        KEYS, json={"name": "bound", "agent_id": "support", "scopes": ["learn", scope]}
    )

    assert (response.status_code, len(tenant.get(KEYS))) == (400, 1)


def test_what_a_bound_key_writes_with_no_scope_is_its_users_and_never_agent_wide(tenant, ann):
    ann.remember("Refunds go to the blue card")
    ann.post("/v1/memories:batch", [{"scope": {"agent_id": "support"}, "content": "Refunds are urgent"}])
    episode_ids = [ann.record("Refund order 7"), *ann.post("/v1/episodes:batch", [{}])["episode_ids"]]

    written = [*tenant.get("/v1/memories", agent_id="support"), *map(ann.episode, episode_ids)]
    assert owners(written) == [("support", "ann")] * 4
    assert recalled(tenant, "refunds", **BOB) == []


def test_a_bound_key_that_leaves_out_the_filter_reads_only_its_own(tenant, ann):
    own, shared = "Refunds go to the blue card", "Refunds take five days"
    tenant.remember(own, kind="preference", **ANN)
    tenant.remember(shared, agent="support")
    tenant.remember("Refunds go to the red card", **BOB)
    tenant.remember("Refunds are rare")

    assert ann.memories() == ann.memories(agent_id="support", include_history=True) == [own]
    assert ann.recall("refunds")["instructions"] == tenant.recall("refunds", **ANN)["instructions"]
    assert shared in recalled(ann, "refunds")
    assert ann.get("/v1/profiles/support/ann")["card"] == own


def test_ask_finds_no_evidence_outside_the_binding(tenant, ann):
    tenant.remember("Refunds are rare")

    assert ann.post("/v1/ask", {"question": "Are refunds rare?"})["evidence"] == []


def test_a_key_bound_to_an_agent_serves_all_of_its_users_and_one_bound_to_a_user_all_agents(tenant, bind):
    support, bob = bind(agent_id="support"), bind(user_id="bob")

    support.remember("Opens at nine")
    support.remember("Pays by card", user="ann")
    bob.remember("Pays in cash", agent="support")
    bob.remember("Wants a quote", agent="sales")

    assert owners(support.get("/v1/memories")) == [("support", user) for user in ("bob", "ann", None)]
    assert owners(bob.get("/v1/memories", agent_id="sales")) == [("sales", "bob")]


def test_one_item_of_another_user_refuses_the_whole_batch(ann):
    batch = [{"content": "Pays by card"}, {"scope": {"user_id": "bob"}, "content": "Pays in cash"}]

    assert ann.http.post("/v1/memories:batch", json=batch).status_code == 403
    assert ann.memories() == []


@pytest.mark.parametrize(("user", "status"), [("bob", 404), (None, 409), ("ann", 200)])
def test_a_bound_key_replaces_only_its_own_memory(tenant, ann, user, status):
    memory_id = tenant.remember("Pays in cash", agent="support", user=user)

    response = ann.http.post("/v1/memories", json={"content": "Pays by card", "replaces": memory_id})

    assert response.status_code == status


@pytest.mark.parametrize(("user", "is_own"), [("bob", False), (None, False), ("ann", True)])
def test_a_bound_key_reads_and_scores_only_its_own_episodes(tenant, ann, user, is_own):
    episode_id = tenant.record("Refund order 7", agent="support", user=user, session_id="chat")

    responses = [
        ann.http.get(f"/v1/episodes/{episode_id}"),
        ann.http.get("/v1/episodes/latest?session_id=chat"),
        ann.http.post("/v1/feedback", json={"episode_id": episode_id, "score": 0}),
    ]

    assert [each.status_code for each in responses] == ([200, 200, 204] if is_own else [404] * 3)
    assert bool(tenant.episode(episode_id)["feedback"]) == is_own


def test_quoting_another_users_recall_labels_nothing(tenant, ann):
    tenant.author("refunds", "Use for refunds.", "Verify identity.", agent="support")
    recall = tenant.recall("refund", **BOB)

    ann.record("Refund order 7", outcome="failure", recall_id=recall["recall_id"])
    tenant.learn("support")

    assert recall["skills"]
    assert tenant.get("/v1/skills/refunds", agent_id="support")["uses"] == 0


def test_a_bound_key_reads_its_agents_skills_and_the_shared_ones(tenant, ann):
    def status(owner):
        skill_id = tenant.author("refunds", "Use for refunds.", "Verify identity.", agent=owner)["skill_id"]
        return ann.http.get(f"/v1/skills/{skill_id}/SKILL.md").status_code

    assert [status(owner) for owner in ("default", "sales")] == [404, 404]
    assert ann.http.get("/v1/skills/refunds/SKILL.md").status_code == 404
    assert [status(owner) for owner in ("support", "*")] == [200, 200]


def test_spans_that_name_no_one_make_a_run_of_the_keys_agent_and_user(ann):
    trace = Trace()

    send(ann, trace.tool(2, 1, "refund"), trace.span(3, 1, {"http.method": "GET"}))
    [episode] = send(ann, trace.agent(1, name="Helper", values={"afterwit.user_id": ""}))

    assert (owners([episode]), tools(episode)) == ([("support", "ann")], ["refund"])


@pytest.mark.parametrize(
    ("resource", "headers"),
    [({"enduser.id": "bob"}, {}), ({"myelinate.agent_id": "sales"}, {}), ({}, {"X-Agent-Id": "sales"})],
)
def test_spans_that_name_another_user_or_agent_are_refused(ann, resource, headers):
    spans = request(Trace().agent(1), resource=resource)

    response = ann.http.post("/otlp/v1/traces", json=spans, headers=headers)

    assert (response.status_code, "bound" in response.json()["message"]) == (403, True)


def test_a_bound_key_cannot_join_anothers_trace(tenant, ann):
    trace = Trace()
    [bobs] = send(tenant, trace.agent(2, 1, values={"user.id": "bob"}), trace.tool(3, 2, "look_up"))

    [anns] = send(ann, trace.agent(1), trace.tool(4, 2, "refund"))

    assert (tools(anns), tools(tenant.episode(bobs["id"]))) == (["refund"], ["look_up"])


async def test_mcp_tools_keep_to_the_binding(server, tenant, ann):
    episode_id = tenant.record("Refund order 7", **BOB)
    tenant.author("quotes", "Use for quotes.", "Add the tax.")

    async def use(tool, **arguments):
        return (await call_tool(server.url, ann.key, tool, **arguments)).content[0].text

    await use("remember", content="Pays by card")

    assert owners(tenant.get("/v1/memories", agent_id="support")) == [("support", "ann")]
    assert "bound to another user" in await use("recall", query="pays", user_id="bob")
    assert "No such episode" in await use("feedback", episode_id=episode_id, score=0)
    assert "no skill" in await use("skill_view", name="quotes")


def test_an_erasure_revokes_the_users_keys_before_it_waits_for_their_runs(server, services, tenant, bind):
    erased, kept = bind(user_id="zebedee"), bind(user_id="bob")
    episode_id = erased.record("Say hello")

    with ThreadPoolExecutor(1) as thread, services.core.database.transaction(tenant.id) as tx:
        episodes.lock(tx, [episode_id])
        erasure = thread.submit(erase_user, services.core, Caller(tenant.id, "test"), "zebedee")
        eventually(lambda: erased.http.get("/v1/memories").status_code == 401)

    assert (erasure.result().episodes, kept.memories()) == (1, [])
    assert "zebedee" not in everything_stored(server, tenant)


def test_a_users_export_lists_their_keys_without_the_hashes(tenant, ann, bind):
    bind(user_id="bob")

    line = tenant.get("/v1/admin/users/ann")

    assert (line["table"], line["row"]["bound_agent_id"]) == ("api_keys", "support")
    assert hash_secret(ann.key) not in str(line)
