import pytest

from tests.api.support import complaint, dialogue, everything_stored, recalled, told

API_KEY = "sk-ant-api03-" + "Zq7" * 20
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
SENSITIVE = {
    API_KEY: f"Use {API_KEY} for now",
    KEY_LINE: f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----",
    "quince4figs": "postgresql://app:quince4figs@db.example.com/shop",
    "f3Kq9Lm2Xv8Rt5Yb1Nc7": "Authorization: Bearer f3Kq9Lm2Xv8Rt5Yb1Nc7",
    "walnut77grove": "DB_PASSWORD=walnut77grove",
    "ines@example.com": "Write to ines@example.com",
    "4111 1111 1111 1111": "The card is 4111 1111 1111 1111",
}


def test_secrets_and_personal_data_reach_neither_storage_nor_the_log(server, tenant):
    text = "\n".join(SENSITIVE.values())
    call = {"name": "login", "arguments": {"password": "plumtree99"}, "result": text, "error": text}
    episode_id = tenant.record_failure(
        text, text, messages=dialogue(text, text), tool_calls=[call], error=text, metadata={"key": API_KEY}
    )
    tenant.feedback(episode_id, 0, comment=text, correction=text, source=text)
    tenant.remember(text)
    tenant.recall(text)
    assert tenant.learn()["learned"] == 1

    kept = everything_stored(server, tenant) + server.log.read_text()

    assert "Write to [EMAIL]" in kept
    assert [secret for secret in (*SENSITIVE, "plumtree99", tenant.key) if secret in kept] == []


def test_a_name_in_lower_case_is_not_told_to_other_users(tenant):
    tenant.record_failure("refund maria gonzalez's order", "maria gonzalez was not told about the return fee")
    tenant.learn()

    instructions = told(tenant, "refund my order", user="omar")

    assert "<name> was not told about the return fee" in instructions
    assert "maria" not in instructions.lower()
    assert "gonzalez" not in instructions.lower()


@pytest.mark.parametrize("text", ["Order 4400123456789", "build 1700000000", "192.168.100.200"])
def test_numbers_that_are_not_personal_read_back_unchanged(tenant, text):
    tenant.remember(text)

    assert tenant.memories() == [text]
    assert tenant.episode(tenant.record(text))["task"] == text


@pytest.mark.parametrize("path", ["/v1/memories", "/v1/episodes", "/v1/recall"])
@pytest.mark.parametrize(
    "misplaced", [{"user_id": "ines", "agent_id": "default"}, {"scope": {"userId": "ines"}}], ids=str
)
def test_a_misplaced_user_id_is_refused_rather_than_dropped(tenant, path, misplaced):
    response = tenant.http.post(path, json={"content": "Likes tea", "query": "tea", **misplaced})

    assert '"scope": {"agent_id": ..., "user_id": ...}' in complaint(response)
    assert tenant.get("/v1/agents") == []


def test_an_empty_user_id_never_means_every_user(tenant):
    memory = {"scope": {"user_id": ""}, "content": "Likes tea"}

    assert "user_id" in complaint(tenant.http.get("/v1/memories?user_id="))
    assert "user_id" in complaint(tenant.http.post("/v1/memories", json=memory))


def test_user_ids_match_exactly(tenant):
    users = ["kim_1", "kim-1", "kim_10", "kim%", "Kim_1", "kim_1 ", "org/7", "' OR ''='"]
    for number, user in enumerate(users):
        tenant.remember(f"Has locker {number}", user)

    for number, user in enumerate(users):
        assert (
            tenant.memories(user_id=user) == recalled(tenant, "locker", user=user) == [f"Has locker {number}"]
        )
