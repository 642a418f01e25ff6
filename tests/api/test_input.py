import gzip
import json

import pytest

from tests.api.support import complaint, episode_count, post_raw

LISTS = ["/v1/memories", "/v1/skills", "/v1/agents", "/v1/admin/api-keys"]
HUGE = json.dumps({"task": "a" * 5_000_000}).encode()
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize("text", ["a\x00b", "a\ud83db"], ids=["NUL", "half an emoji"])
def test_a_character_that_cannot_be_stored_is_replaced(tenant, text):
    def send(path, body):
        return post_raw(tenant, path, body).raise_for_status()

    send("/v1/memories", {"content": text})
    send("/v1/recall", {"query": text})
    send("/v1/skills", {"name": "odd", "description": text, "bullets": [{"content": text}], "tags": [text]})
    send("/v1/admin/api-keys", {"name": text})
    run = {"task": text, "metadata": {text: [text]}, "tool_calls": [{"name": text, "arguments": text}]}
    episode_id = send("/v1/episodes", run).json()["episode_id"]
    send("/v1/feedback", {"episode_id": episode_id, "score": 1, "comment": text, "source": text})

    cleaned = "a\ufffdb"
    episode = tenant.episode(episode_id)
    assert tenant.memories() == tenant.rules() == [cleaned]
    assert (
        episode["task"] == episode["feedback"]["comment"] == episode["tool_calls"][0]["arguments"] == cleaned
    )
    assert episode["metadata"] == {cleaned: [cleaned]}


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("feedback", {"episode_id": "ep_1", "score": float("nan")}, "score"),
        ("feedback", {"episode_id": "ep_1", "score": 1.5}, "score"),
        ("feedback", {"episode_id": "ep\x00", "score": 1}, "episode_id"),
        ("episodes", {"metadata": {"loss": [float("nan")]}}, "metadata"),
        ("episodes", {"metadata": json.loads('{"a":' * 100 + "1" + "}" * 100)}, "metadata"),
        ("episodes", {"tool_calls": [{"name": "a", "arguments": {"b": float("inf")}}]}, "arguments"),
        ("episodes", {"duration_ms": 10**20}, "duration_ms"),
        ("episodes", {"duration_ms": -5}, "duration_ms"),
        ("episodes", {"occurred_at": "0001-01-01T00:00:00+14:00"}, "occurred_at"),
        ("episodes", {"scope": {"user_id": "a\x00b"}}, "user_id"),
        ("episodes", {"scope": {"user_id": "a\ud83d"}}, "user_id"),
        ("episodes", {"scope": {"agent_id": "*"}}, "agent_id"),
        ("recall", {"query": "a" * 100_001}, "query"),
        ("recall", {"query": "a", "max_memories": -1}, "max_memories"),
    ],
)
def test_a_bad_value_is_refused_by_name(tenant, path, body, field):
    assert field in complaint(post_raw(tenant, f"/v1/{path}", body))


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'"a"', b"\xff\xfe", b"[" * 100_000, b'{"duration_ms":' + b"9" * 5000 + b"}"],
    ids=["empty", "cut short", "a list", "a string", "not UTF-8", "too deep", "too many digits"],
)
def test_a_body_that_is_not_a_json_object_is_refused(tenant, body):
    response = post_raw(tenant, "/v1/episodes", body)

    assert response.status_code in (400, 422)
    assert response.json()["detail"]
    assert episode_count(tenant) == 0


@pytest.mark.parametrize("path", LISTS)
def test_every_list_refuses_a_limit_out_of_range(tenant, path):
    for limit in (-1, 0, 10**20):
        assert "limit" in complaint(tenant.http.get(path, params={"limit": limit}))


def test_metadata_is_stored_as_sent_and_does_not_trouble_learning(tenant):
    sent = [{"verification": "yes"}, {"credited": "x"}, {"big": 10**30, "small": 1e-300}]
    ids = [tenant.record("Say hello", metadata=metadata) for metadata in sent]

    assert tenant.learn()["learned"] == len(sent)
    assert [tenant.episode(each)["metadata"] for each in ids] == sent


def test_text_that_looks_like_an_endless_host_name_reads_back_unchanged(tenant):
    text = "a." * 20_000

    assert tenant.episode(tenant.record(messages=[{"role": "user", "content": text}]))["task"] == text


@pytest.mark.parametrize(
    ("body", "headers"),
    [(lambda: HUGE, {}), (lambda: iter([HUGE[:100], HUGE[100:]]), {}), (lambda: gzip.compress(HUGE), GZIP)],
    ids=["declared", "chunked", "gzip"],
)
def test_a_body_over_the_limit_is_refused_and_stores_nothing(tenant, body, headers):
    response = post_raw(tenant, "/v1/episodes", body(), **headers)

    assert response.status_code == 413
    assert "4,000,000 bytes" in response.json()["detail"]
    assert episode_count(tenant) == 0


def test_a_gzip_body_is_read_unless_it_is_broken(tenant):
    body = gzip.compress(b'{"content": "Likes tea"}')

    assert post_raw(tenant, "/v1/memories", body[:-4], **GZIP).status_code == 400
    assert post_raw(tenant, "/v1/memories", b"not gzip", **GZIP).status_code == 400
    assert post_raw(tenant, "/v1/memories", body, **{"Content-Encoding": "br"}).status_code == 415
    assert tenant.memories() == []
    assert post_raw(tenant, "/v1/memories", body, **GZIP).status_code == 200
    assert tenant.memories() == ["Likes tea"]


@pytest.mark.parametrize(("path", "ids"), [("episodes", "episode_ids"), ("memories", "memory_ids")])
def test_a_batch_may_be_empty_but_not_over_a_thousand(tenant, path, ids):
    assert tenant.post(f"/v1/{path}:batch", [])[ids] == []
    assert tenant.http.post(f"/v1/{path}:batch", json=[{"content": "Tea"}] * 1001).status_code == 413


def test_a_huge_run_is_learned_from_and_holds_up_no_other(tenant):
    output = "compiled one more module without warnings\n" * 72_000
    calls = [{"name": "build", "result": output}]
    tenant.record_failure("Build the app", "Builds must pin the compiler version", tool_calls=calls)
    tenant.record_failure("Write the newsletter", "Newsletters must end with an unsubscribe link")

    assert tenant.learn()["learned"] == 2
    assert set(tenant.rules()) == {
        "Builds must pin the compiler version",
        "Newsletters must end with an unsubscribe link",
    }
