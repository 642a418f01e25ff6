from tests.api.support import complaint, dialogue, episode_count, pages


def test_a_run_reads_back_as_it_was_sent(tenant):
    sent = {
        "session_id": "chat-1",
        "recall_id": "rec_unknown",
        "messages": dialogue("Where is my parcel?", "It left today."),
        "tool_calls": [{"name": "track", "arguments": {"parcel": 7}, "result": "in transit", "error": None}],
        "outcome": "partial",
        "verification": {"passed": True, "details": None, "source": "tests"},
        "duration_ms": 3_000_000_000,
        "framework": "generic",
        "skills_loaded": ["tracking"],
        "metadata": {"z": [1, None], "a": {"b": 0.5}},
        "occurred_at": "2024-03-01T09:00:00Z",
    }

    episode = tenant.episode(tenant.record(user="ines", agent="support", **sent))

    assert {name: episode[name] for name in sent} == sent
    assert (episode["agent_id"], episode["user_id"]) == ("support", "ines")
    assert episode["task"] == "Where is my parcel?"


def test_an_empty_run_with_an_unknown_field_is_accepted(tenant):
    recorded = tenant.post("/v1/episodes", {"colour": "green"})

    assert tenant.episode(recorded["episode_id"])["outcome"] == "unknown"


def test_a_repeated_key_gives_the_first_run(tenant):
    first = tenant.post("/v1/episodes", {"idempotency_key": "turn-1", "task": "first"})
    again = tenant.post("/v1/episodes", {"idempotency_key": "turn-1", "task": "again"})

    assert first["reflection_scheduled"]
    assert again == {"episode_id": first["episode_id"], "reflection_scheduled": False}
    assert tenant.episode(first["episode_id"])["task"] == "first"


def test_a_key_reused_by_another_agent_or_user_names_another_run(tenant):
    scopes = [("ines", "sales"), ("omar", "sales"), ("ines", "support"), (None, "sales")]

    ids = [tenant.record("Say hello", user, agent, idempotency_key="turn-1") for user, agent in scopes]

    assert [(episode["user_id"], episode["agent_id"]) for episode in map(tenant.episode, ids)] == scopes


def test_a_batch_gives_its_ids_in_order_and_can_be_sent_twice(tenant):
    batch = [{"idempotency_key": key, "task": key} for key in ("c", "a", "b", "a")]

    first, again = (tenant.post("/v1/episodes:batch", batch) for _ in range(2))

    assert [tenant.episode(each)["task"] for each in first["episode_ids"]] == ["c", "a", "b", "a"]
    assert (first["created"], again) == (3, {"episode_ids": first["episode_ids"], "created": 0})


def test_a_batch_with_a_bad_run_names_it_and_stores_nothing(tenant):
    batch = [{"task": "first"}, {"outcome": "splendid"}, {"task": "third"}]

    assert "body.1.outcome" in complaint(tenant.http.post("/v1/episodes:batch", json=batch))
    assert episode_count(tenant) == 0


def test_the_latest_run_is_that_of_the_agent_and_the_session(tenant):
    tenant.record("first", session_id="chat-1")
    second = tenant.record("second", session_id="chat-1")
    tenant.record("another session", session_id="chat-2")
    tenant.record("another agent", agent="other", session_id="chat-1")

    latest = tenant.get("/v1/episodes/latest", session_id="chat-1")

    assert (latest["episode_id"], latest["task"]) == (second, "second")
    assert tenant.http.get("/v1/episodes/latest", params={"session_id": "chat-3"}).status_code == 404


def test_an_agent_goes_from_a_cold_start_to_caught_up(tenant):
    assert tenant.runtime()["mode"] == "cold_start"
    episode_id = tenant.record("Say hello", outcome="success")

    runtime = tenant.learn()

    assert (runtime["learned"], runtime["pending"]["live"], runtime["pending"]["backfill"]) == (1, 0, 0)
    learning = tenant.episode(episode_id)["learning"]
    assert (learning["state"], learning["reward"], learning["label_source"]) == ("done", 1, "self")


def test_one_request_to_reflect_learns_from_a_whole_import(tenant):
    batch = [{"task": f"Count shelf {number}", "outcome": "success"} for number in range(50)]
    ids = tenant.post("/v1/episodes:batch?lane=backfill", batch)["episode_ids"]

    assert tenant.learn()["learned"] == 50
    assert tenant.episode(ids[-1])["learning"]["lane"] == "backfill"


def test_an_agent_id_with_a_slash_works_on_every_route(tenant):
    tenant.record_failure("Write the release notes", "Release notes must name the version", agent="team/bot")

    assert tenant.learn("team/bot")["learned"] == 1
    assert tenant.runtime("team%2Fbot")["agent_id"] == "team/bot"
    assert tenant.rules("team/bot") == ["Release notes must name the version"]


def test_agents_are_listed_by_id_however_they_became_known(tenant):
    tenant.record("Say hello", agent="c")
    tenant.remember("Opens at nine", agent="a")
    tenant.author("tone", "How to write.", "Be brief.", agent="b")
    tenant.author("tone", "How to write.", "Be brief.", agent="*")

    found = pages(tenant, "/v1/agents", cursor="agent_id", limit=2)

    assert [[agent["agent_id"] for agent in page] for page in found] == [["a", "b"], ["c"]]


def test_each_listed_agent_has_its_own_counts(tenant):
    for name in ("refunds", "returns"):
        tenant.author(name, "For every agent", agent="*")
    for name in ("refunds", "parcels"):  # The first overrides the shared one.
        tenant.author(name, "For one agent", agent="busy")
    tenant.remember("Opens at nine", agent="busy")
    tenant.record("Say hello", agent="busy")
    pack_id = tenant.learn("busy")["last_materialization"]["pack_id"]
    tenant.http.patch("/v1/agents/idle/settings", json={"paused": True}).raise_for_status()
    tenant.post("/v1/episodes:batch?lane=backfill", [{"scope": {"agent_id": "idle"}}] * 2)

    assert [
        (
            each["skills"],
            each["memories"],
            each["learned"],
            each["pending"]["backfill"],
            each["active_pack"] == pack_id,
        )
        for each in tenant.get("/v1/agents")
    ] == [(3, 1, 1, 0, True), (2, 0, 0, 2, False)]
