"""A real `afterwit serve`, and a tenant's view of it."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.harness import free_port

BOOTSTRAP_KEY = "the-bootstrap-key-that-tests-use"


def eventually(check, timeout=120):
    """Waits for `check` to give something true, and gives that."""
    deadline, pause = time.monotonic() + timeout, 0.03
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(pause)
        pause = min(1.5 * pause, 0.2)  # Asking takes processor time from what is waited for.
    return result


@dataclass
class Server:
    url: str
    home: Path
    process: subprocess.Popen
    log: Path

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False

    def log_lines(self, **wanted):
        whole = self.log.read_text().split("\n")[:-1]
        lines = (json.loads(line) for line in whole if line.startswith("{"))
        return [line for line in lines if wanted.items() <= line.items()]

    def client(self, key, **headers):
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key}", **headers}, timeout=60
        )

    def new_tenant(self):
        tenant_id = f"tenant-{uuid.uuid4().hex[:12]}"
        with self.client(BOOTSTRAP_KEY, **{"X-Tenant-Id": tenant_id}) as admin:
            made = admin.post(
                "/v1/admin/api-keys", json={"name": "test", "scopes": ["learn", "review", "admin"]}
            )
        key = made.raise_for_status().json()["key"]
        return Tenant(tenant_id, key, self.client(key))


@contextmanager
def serving(home, port=None, **environment):
    port = port or free_port()
    log = home.parent / f"{home.name}-{port}.log"
    environment = (
        os.environ | {"AFTERWIT_HOME": str(home), "AFTERWIT_BOOTSTRAP_ADMIN_KEY": BOOTSTRAP_KEY} | environment
    )
    command = [sys.executable, "-P", "-m", "afterwit.runtime", "serve", "--port", str(port)]
    with (
        log.open("ab") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            server = Server(f"http://127.0.0.1:{port}", home, process, log)
            eventually(server.is_ready, timeout=150)
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


@dataclass
class Tenant:
    """Shorthand for the calls that must succeed; use `http` for those that must not."""

    id: str
    key: str
    http: httpx.Client

    def get(self, path, **params):
        return _checked(self.http.get(path, params=params))

    def post(self, path, body=None):
        return _checked(self.http.post(path, json=body))

    def recall(self, query, user=None, agent="default", **fields):
        return self.post("/v1/recall", {"scope": _scope(agent, user), "query": query, **fields})

    def record(self, task=None, user=None, agent="default", **fields):
        return self.post("/v1/episodes", {"scope": _scope(agent, user), "task": task, **fields})["episode_id"]

    def record_failure(self, task, details, user=None, agent="default", **fields):
        return self.record(task, user, agent, verification={"passed": False, "details": details}, **fields)

    def feedback(self, episode_id, score, **fields):
        self.post("/v1/feedback", {"episode_id": episode_id, "score": score, **fields})

    def remember(self, content, user=None, agent="default", **fields):
        return self.post("/v1/memories", {"scope": _scope(agent, user), "content": content, **fields})[
            "memory_ids"
        ][0]

    def author(self, name, description, *rules, agent="default", **fields):
        bullets = [{"content": rule} for rule in rules]
        return self.post(
            "/v1/skills",
            {"agent_id": agent, "name": name, "description": description, "bullets": bullets, **fields},
        )

    def memories(self, **filters):
        return [memory["content"] for memory in self.get("/v1/memories", **filters)]

    def rules(self, agent="default"):
        return [
            rule["content"] for skill in self.get("/v1/skills", agent_id=agent) for rule in skill["bullets"]
        ]

    def episode(self, episode_id):
        return self.get(f"/v1/episodes/{episode_id}")

    def runtime(self, agent="default"):
        return self.get(f"/v1/agents/{agent}/runtime")

    def learn(self, agent="default"):
        self.post(f"/v1/agents/{agent}/reflect")
        eventually(lambda: self.runtime(agent)["mode"] == "caught_up")
        return self.runtime(agent)


def _scope(agent, user):
    return {"agent_id": agent, "user_id": user}


def _checked(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json() if response.content else None
