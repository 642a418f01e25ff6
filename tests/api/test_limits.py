"""Input past each limit of docs/limits.md is refused by name, in little memory."""

import base64
import gzip
import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from tests.api.packs_support import AGENT
from tests.api.support import post_raw
from tests.otlp import Trace, request

MAX_GROWTH = 250_000_000
FILES, SPAN = f"{AGENT}/workspace/files", Trace().agent(1)
FRONT_MATTER = "---\nname: a\ndescription: b\n---\n"


def text(longest):
    return "a" * (longest + 1)


def skill(**fields):
    return {"name": "big", "description": "Big"} | fields


def bundle(*paths, size=0):
    content = base64.b64encode(bytes(size)).decode()
    return {"markdown": FRONT_MATTER, "files": [{"path": path, "content": content} for path in paths]}


def notes(count=1, **fields):
    note = {"text": "a", "role": "note", "layer": "passive", "prior": 0.5}
    return {"files": [{"path": f"{n}.md"} | note | fields for n in range(count)]}


def zeros():
    return [0] * 1_900_000


def fields():
    return dict.fromkeys(map(str, range(300_000)), 0)


# What the refusal must say, the route, and the body. Bodies are made on demand, since they are large.
TOO_MUCH = {
    "body": ("4,000,000 bytes", "/v1/episodes", lambda: {"task": text(4_000_000)}),
    "batch of runs": ("1,000 items", "/v1/episodes:batch", lambda: [{}] * 1_000_000),
    "batch of memories": ("1,000 items", "/v1/memories:batch", lambda: [{"content": "a"}] * 1001),
    "nesting": ("64 levels", "/v1/episodes", lambda: {"metadata": {"a": json.loads("[" * 66 + "]" * 66)}}),
    "fields": ("100 fields", "/v1/backfills", fields),
    "agent id": ("{0,127}", "/v1/episodes", lambda: {"scope": {"agent_id": text(128)}}),
    "user id": ("256 characters", "/v1/episodes", lambda: {"scope": {"user_id": text(256)}}),
    "session id": ("256 characters", "/v1/episodes", lambda: {"session_id": text(256)}),
    "object id": ("64 characters", "/v1/episodes", lambda: {"recall_id": text(64)}),
    "framework": ("64 characters", "/v1/episodes", lambda: {"framework": text(64)}),
    "skills loaded": ("1000 items", "/v1/episodes", lambda: {"skills_loaded": ["a"] * 900_000}),
    "query": ("100000 characters", "/v1/recall", lambda: {"query": text(100_000)}),
    "question": ("100000 characters", "/v1/ask", lambda: {"question": text(100_000)}),
    "skills recalled": ("equal to 100", "/v1/recall", lambda: {"query": "", "max_skills": 101}),
    "memories recalled": ("equal to 1000", "/v1/recall", lambda: {"query": "", "max_memories": 1001}),
    "tokens recalled": ("equal to 1000000", "/v1/recall", lambda: {"query": "", "max_tokens": 1_000_001}),
    "comment": ("100000 characters", "/v1/feedback", lambda: {"comment": text(100_000)}),
    "correction": ("4000 characters", "/v1/feedback", lambda: {"correction": text(4000)}),
    "memory": ("4000 characters", "/v1/memories", lambda: {"content": text(4000)}),
    "guidance": ("4000 characters", f"{AGENT}/teacher-artifacts", lambda: {"content": text(4000)}),
    "review": ("4000 characters", "/v1/changesets/cs_1/review", lambda: {"comment": text(4000)}),
    "key name": ("256 characters", "/v1/admin/api-keys", lambda: {"name": text(256)}),
    "skill name": ("{1,63}", "/v1/skills", lambda: skill(name=text(64))),
    "description": ("1024 characters", "/v1/skills", lambda: skill(description=text(1024))),
    "tags": ("50 items", "/v1/skills", lambda: skill(tags=["a"] * 51)),
    "tag": ("64 characters", "/v1/skills", lambda: skill(tags=[text(64)])),
    "bullets": ("1000 items", "/v1/skills", lambda: skill(bullets=[{"content": "abc"}] * 1001)),
    "bullet": ("2000 characters", "/v1/skills", lambda: skill(bullets=[{"content": text(2000)}])),
    "skill body": ("200000 characters", "/v1/skills", lambda: skill(body=text(200_000))),
    "rules in a body": ("5,000 list items", "/v1/skills", lambda: skill(body="- a\n" * 5001)),
    "rules in a file": (
        "5,000 list items",
        "/v1/skills/import",
        lambda: {"markdown": FRONT_MATTER + "- a\n" * 5001},
    ),
    "SKILL.md": ("200000 characters", "/v1/skills/import", lambda: {"markdown": text(200_000)}),
    "front matter": (
        "32,000 characters",
        "/v1/skills/import",
        lambda: {"markdown": f"---\n{text(32_000)}\n---"},
    ),
    "bundled files": ("500 items", "/v1/skills/import", lambda: bundle(*map(str, range(501)))),
    "bundled bytes": ("2,500,000", "/v1/skills/import", lambda: bundle("a", size=2_500_001)),
    "bundled path": ("255 bytes", "/v1/skills/import", lambda: bundle(text(255))),
    "notes": ("1000 items", FILES, lambda: notes(1001)),
    "note": ("256000 characters", FILES, lambda: notes(text=text(256_000))),
    "note's path": ("1,024 bytes", FILES, lambda: notes(path="é" * 513)),
    "sections": ("50,000 sections", FILES, lambda: notes(10, text="".join(f"# {n}\n" for n in range(5001)))),
    "notes kept": ("20000 items", f"{AGENT}/workspace/prune", lambda: {"keep": ["a"] * 20_001}),
    "replay": ("equal to 5000", f"{AGENT}/replay", lambda: {"limit": 5001}),
    "backfill page": ("equal to 1000", "/v1/backfills", lambda: {"page_size": 1001}),
    "cron": ("200 characters", "/v1/backfill-schedules", lambda: {"cron": text(200)}),
    "spans": ("100,000 spans", "/v1/traces", lambda: request(*zeros())),
    "objects": (
        "500,000 JSON objects",
        "/v1/traces",
        lambda: request(SPAN | {"attributes": [{}] * 1_300_000}),
    ),
}
ALL_WRONG = {
    "messages": ("messages", "/v1/episodes", lambda: {"messages": zeros()}),
    "tool calls": ("tool_calls", "/v1/episodes:batch", lambda: [{"tool_calls": zeros()}]),
    "keywords": ("keywords", "/v1/skills", lambda: skill(bullets=[{"content": "abc", "keywords": zeros()}])),
    "scopes": ("scopes", "/v1/admin/api-keys", lambda: {"name": "a", "scopes": zeros()}),
    "pack files": ("files", f"{AGENT}/packs", lambda: {"files": fields()}),
    "resources": ("resourceSpans", "/v1/traces", lambda: {"resourceSpans": zeros()}),
}
CASES = TOO_MUCH | ALL_WRONG


def compact(body):
    return json.dumps(body, separators=(",", ":")).encode()


@contextmanager
def in_little_memory(server):
    process, done = psutil.Process(server.process.pid), threading.Event()

    def peak():
        most = 0
        while not done.wait(0.005):
            most = max(most, process.memory_info().rss)
        return most

    before = process.memory_info().rss
    with ThreadPoolExecutor(1) as thread:
        watched = thread.submit(peak)
        try:
            yield
        finally:
            done.set()
    assert watched.result() - before < MAX_GROWTH
    assert server.is_ready()


@pytest.mark.parametrize(("named", "path", "body"), CASES.values(), ids=CASES)
def test_a_refusal_names_its_cause(server, tenant, named, path, body):
    with in_little_memory(server):
        response = post_raw(tenant, path, compact(body()))

    assert response.is_client_error
    assert named in response.text
    assert len(response.content) < 10_000


def test_a_gzip_body_is_not_inflated_past_the_limit(server, tenant):
    body = gzip.compress(bytes(2 * MAX_GROWTH), 1)

    with in_little_memory(server):
        response = post_raw(tenant, "/v1/episodes", body, **{"Content-Encoding": "gzip"})

    assert len(body) < 4_000_000
    assert "4,000,000 bytes" in response.json()["detail"]


@pytest.mark.parametrize("start", [b"GET /", b"GET /healthz HTTP/1.1\r\nHost: a\r\nCookie: "])
def test_a_request_line_or_headers_that_do_not_end_are_refused(server, tenant, start):
    address = tenant.http.base_url.host, tenant.http.base_url.port
    with in_little_memory(server), socket.create_connection(address) as connection:
        connection.sendall(start.ljust(65_536, b"a"))
        with connection.makefile("rb") as stream:
            reply = stream.read()

    assert reply.startswith(b"HTTP/1.1 400")
    assert b"65,536 bytes" in reply


def test_long_headers_do_not_add_up_over_a_connection(tenant):
    for _ in range(3):
        assert tenant.http.get("/v1/skills", headers={"Cookie": "a" * 60_000}).is_success


def test_the_longest_ids_and_path_can_be_stored_together(tenant):
    draw = random.Random(0)
    # Four bytes a character, and with no pattern for Postgres to compress.
    user, name = ("".join(map(chr, draw.sample(range(0x20000, 0x2A000), size))) for size in (256, 254))
    files = notes(path=f"memory/{name}") | {"user_id": user}

    assert tenant.post(f"/v1/agents/{'a' * 128}/workspace/files", files)["files_added"] == 1
    assert tenant.record("Hi", user, "a" * 128, session_id=user[::-1], idempotency_key=name)


@pytest.mark.parametrize(
    ("path", "most"), [("/v1/memories", 1000), ("/v1/changesets", 500), (f"{AGENT}/export", 100_000)]
)
def test_a_page_may_be_as_long_as_its_limit_and_no_longer(tenant, path, most):
    tenant.record("Say hello")

    assert tenant.http.get(path, params={"limit": most}).is_success
    assert f"equal to {most}" in tenant.http.get(path, params={"limit": most + 1}).text


def test_the_spans_of_a_resource_that_says_too_much_are_rejected(tenant):
    reply = tenant.post("/v1/traces", request(SPAN, resource={"user.id": text(4000)}))

    assert "4,000 characters" in reply["partialSuccess"]["errorMessage"]
    assert reply["episode_ids"] == []


def test_versions_too_long_to_match_line_by_line_are_shown_as_replaced(tenant):
    for last in "bc":
        tenant.post("/v1/skills/import", {"markdown": FRONT_MATTER + "a\n" * 3000 + last})

    lines = tenant.get("/v1/skills/a/diff")["diff"].splitlines()

    assert lines[2] == "@@ -1,3005 +1,3005 @@"
    assert (lines[3007], lines[-1]) == ("-b", "+c")
