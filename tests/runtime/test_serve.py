"""The life of `afterwit serve`: starting, stopping, and outliving whatever fails around it."""

import asyncio
import json
import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from afterwit.home import KEY_FILE, URL_FILE
from afterwit.runtime.serve import running
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres, local_temporal
from tests.api.mcp_support import call_tool
from tests.runtime.stack.support import child_named, descendants, is_alive, kill, sql, wait_until_gone
from tests.server import Tenant, eventually, free_port, serving
from tests.workflows.support import RULE, TASK

SERVE = [sys.executable, "-P", "-m", "afterwit.runtime", "serve", "--port"]
CACHE = Settings().cache


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@contextmanager
def first_user(url, home):
    key = (home / KEY_FILE).read_text()
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as http:
        yield Tenant("local", key, http)


def workers(server):
    children = psutil.Process(server.process.pid).children()
    return [each for each in children if is_alive(each) and "afterwit.runtime.worker" in each.cmdline()]


def workflow_runs(home):
    with local_temporal(home, CACHE) as temporal:
        route = f"{temporal.ui_url}/api/v1/namespaces/default/workflows"
        return {each["execution"]["runId"] for each in httpx.get(route).json()["executions"]}


@pytest.mark.parametrize(
    "ending",
    [
        signal.SIGINT,
        *(pytest.param(each, marks=pytest.mark.full) for each in (signal.SIGKILL, signal.SIGTERM)),
    ],
    ids=lambda each: each.name,
)
def test_it_leaves_no_process_and_starts_again_offline_with_its_key_data_and_histories(home, ending):
    with serving(home) as server, first_user(server.url, home) as user:
        user.record_failure(TASK, RULE)
        user.learn()
        user.record_failure(TASK, "Sign with the team's name.")
        runs, started = workflow_runs(home), descendants(server.process.pid)
        server.process.send_signal(ending)
        status = server.process.wait()
    if ending != signal.SIGKILL:
        assert (status, list(filter(is_alive, started)), (home / URL_FILE).exists()) == (0, [], False)
        assert {line["level"] for line in server.log_lines()} == {"info"}

    nowhere = f"http://127.0.0.1:{free_port()}"
    offline = dict.fromkeys(
        ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy", "HF_ENDPOINT"), nowhere
    )
    with serving(home, no_grpc_proxy="127.0.0.1", **offline) as server, first_user(server.url, home) as again:
        wait_until_gone(started)
        assert again.key == user.key
        assert stat.S_IMODE((home / KEY_FILE).stat().st_mode) == 0o600
        assert RULE in again.recall(TASK)["instructions"]
        eventually(lambda: again.runtime()["learned"] == 2)
        assert runs <= workflow_runs(home)


@pytest.mark.parametrize("presses", [1, pytest.param(2, marks=pytest.mark.full)])
def test_ctrl_c_during_start_up_leaves_no_process_and_no_traceback(home, presses):
    environment = os.environ | {"AFTERWIT_HOME": str(home)}
    with subprocess.Popen([*SERVE, "0"], env=environment, stderr=subprocess.PIPE) as process:
        eventually((home / "postgres/data.partial/PG_VERSION").exists)
        started = descendants(process.pid)
        for _ in range(presses):
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b""
    assert started
    wait_until_gone(started)


@pytest.mark.full
def test_a_second_ctrl_c_does_not_wait_for_a_part_that_hangs(home):
    with serving(home) as server:
        (worker,) = eventually(lambda: workers(server))
        started = descendants(server.process.pid)
        worker.suspend()
        eventually(lambda: server.process.send_signal(signal.SIGINT) or server.process.poll() is not None)
        with suppress(psutil.NoSuchProcess):  # It may have ended with its parent.
            worker.resume()
    assert server.process.returncode == 128 + signal.SIGINT
    assert "Traceback" not in server.log.read_text()
    wait_until_gone(started)


@pytest.mark.full
def test_a_killed_worker_postgres_and_temporal_are_replaced(home):
    with serving(home) as server, first_user(server.url, home) as user:
        user.record_failure(TASK, RULE)
        user.learn()

        kill([child_named(name, server.process.pid) for name in ("postgres", "temporal")])
        eventually(server.is_ready)
        user.record(TASK)
        assert user.learn()["learned"] == 2

        kill(workers(server))
        user.record(TASK)
        assert user.learn()["learned"] == 3
        started = descendants(server.process.pid)
    assert list(filter(is_alive, started)) == []


def test_on_existing_services_it_works_while_temporal_is_down_and_then_catches_up(home, tmp_path):
    theirs = tmp_path / "theirs"
    with local_temporal(theirs, CACHE) as temporal:
        pass
    with local_postgres(theirs, CACHE) as url:
        existing = {"AFTERWIT_DATABASE_URL": url, "TEMPORAL_ADDRESS": temporal.address}
        with serving(home, **existing) as server:
            key = (tenant := server.new_tenant()).key
            run = {"task": TASK, "outcome": "success", "summary": "Done."}
            recorded = asyncio.run(call_tool(server.url, key, "record_episode", agent_id="mcp", **run))
        with serving(home, **existing) as server:
            tenant = Tenant(tenant.id, key, server.client(key))
            episode_id = recorded.structured_content["episode_id"]
            assert tenant.episode(episode_id)["learning"]["state"] == "pending"
            tenant.remember("Refunds take five days.")
            for outage in (1, 2):  # One from before the start, and one in the middle.
                tenant.record_failure(TASK, RULE)
                assert "five days" in tenant.recall("How long do refunds take?")["instructions"]
                assert tenant.runtime()["pending"]["live"] == 1
                with local_temporal(theirs, CACHE):
                    eventually(lambda: tenant.runtime()["learned"] == outage)  # noqa: B023
                    eventually(lambda: tenant.runtime("mcp")["learned"] == 1)
            assert RULE in tenant.recall(TASK)["instructions"]
            assert tenant.episode(episode_id)["learning"]["state"] == "done"
    assert server.process.returncode == 0
    assert not home.exists()


def test_the_worker_gets_the_settings_that_were_passed_and_not_the_environments(home, monkeypatch):
    settings = Settings(home=home)
    monkeypatch.setenv("AFTERWIT_DB_POOL_SIZE", "not a number")
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "elsewhere")
    with running(settings) as service, first_user(service.url, home) as user:
        user.record(TASK)
        assert user.learn()["learned"] == 1


def test_on_sigterm_it_takes_no_new_request_and_finishes_the_one_in_flight(server, tenant):
    body = json.dumps({"scope": {"agent_id": "default"}, "task": TASK}).encode()
    with serving(server.home, AFTERWIT_WORKER_ENABLED="false") as replica:
        address = ("127.0.0.1", httpx.URL(replica.url).port)
        with socket.create_connection(address) as caller, caller.makefile("rb") as reply:
            caller.sendall(
                f"POST /v1/episodes HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {tenant.key}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
                "Expect: 100-continue\r\n\r\n".encode()
            )
            assert b"100 Continue" in reply.readline()
            replica.process.terminate()
            eventually(lambda: not replica.is_ready())
            caller.sendall(body)
            recorded = json.loads(reply.read().rpartition(b"\r\n\r\n")[2])
        assert replica.process.wait() == 0
    assert tenant.episode(recorded["episode_id"])["task"] == TASK


def test_an_unhandled_error_is_logged_without_users_text(server, tenant):
    with local_postgres(server.home, CACHE) as url:
        sql(url, f"ALTER TABLE episodes ADD CONSTRAINT refuses CHECK (tenant_id <> '{tenant.id}')")
        try:
            episode = {"scope": {"agent_id": "default", "user_id": "user-quokka"}, "task": TASK}
            assert (
                tenant.http.post(
                    "/v1/episodes", json=episode, headers={"X-Request-Id": "crash-1"}
                ).status_code
                == 500
            )
        finally:
            sql(url, "ALTER TABLE episodes DROP CONSTRAINT refuses")
    (crash,) = eventually(
        lambda: [line for line in server.log_lines(request_id="crash-1") if "exception" in line]
    )
    assert "CheckViolation" in crash["exception"]
    assert "quokka" not in server.log.read_text()


def refusal(home, port=0, **environment):
    environment = os.environ | {"AFTERWIT_HOME": str(home)} | environment
    done = subprocess.run([*SERVE, str(port)], env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_a_port_in_use_is_refused_in_one_line(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(home, taken.getsockname()[1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AFTERWIT_DB_POOL_SIZE", "many"),
        ("AFTERWIT_DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:port/afterwit"),
        pytest.param(
            "AFTERWIT_DATABASE_URL",
            f"postgresql://me:hunter2@127.0.0.1:{free_port()}/afterwit",
            id="nothing listens",
        ),
        pytest.param(
            "AFTERWIT_DATABASE_URL", "mysql://me:hunter2@127.0.0.1/afterwit", marks=pytest.mark.full
        ),
        pytest.param("AFTERWIT_HOME", "/dev/null/home", marks=pytest.mark.full),
    ],
)
def test_a_bad_setting_is_named_in_one_line_without_its_secret(home, name, value):
    line = refusal(home, **{name: value})
    assert name in line
    assert "hunter2" not in line
