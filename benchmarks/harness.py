"""Starts a fresh service for a benchmark, and waits for it to learn."""

import atexit
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception_type, retry_if_result, stop_after_delay, wait_fixed

from afterwit.home import KEY_FILE
from afterwit.models import AgentRuntime
from afterwit.runtime.settings import Settings, load_settings

START_SECONDS = 180  # A first start downloads Postgres, Temporal and the embedder.
STOP_SECONDS = 30
POLL_SECONDS = 0.1
AFTERWIT = Path(sys.executable).with_name("afterwit")
BOOTSTRAP_KEY = secrets.token_urlsafe()
_reserved = ExitStack()
atexit.register(_reserved.close)

WaitForLearning = Callable[[httpx.Client, str], None]


@dataclass(frozen=True)
class Service:
    client: httpx.Client
    home: Path
    api_pid: int


@contextmanager
def fresh_service(**settings: str) -> Iterator[httpx.Client]:
    with running_service(**settings) as service:
        yield service.client


@contextmanager
def running_service(**settings: str) -> Iterator[Service]:
    """Run `afterwit serve` on empty data, with a client that holds its key."""
    with tempfile.TemporaryDirectory(prefix="afterwit-") as folder:
        home, port = Path(folder), free_port()
        url = f"http://127.0.0.1:{port}"
        with _serving(home, port, settings) as server:
            wait_until_ready(server, f"{url}/readyz")
            with strict_client(
                url, Authorization=f"Bearer {(home / KEY_FILE).read_text().strip()}"
            ) as client:
                yield Service(client, home, server.pid)


def default_settings() -> Settings:
    """Those of a fresh service: of the developer's own, only the cache counts."""
    return Settings.model_construct(cache=load_settings().cache)


def strict_client(url: str, **headers: str) -> httpx.Client:
    """It raises on any error."""
    return httpx.Client(
        base_url=url, headers=headers, timeout=300, event_hooks={"response": [_raise_on_error]}
    )


def wait_for_learning(client: httpx.Client, agent_id: str, seconds: float = 120) -> None:
    """Return once the agent has learned from everything recorded so far."""
    client.post(f"/v1/agents/{agent_id}/reflect")
    poll = Retrying(
        retry=retry_if_result(lambda runtime: runtime.mode != "caught_up"),
        wait=wait_fixed(POLL_SECONDS),
        stop=stop_after_delay(seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    runtime = poll(lambda: AgentRuntime.model_validate(client.get(f"/v1/agents/{agent_id}/runtime").json()))
    if runtime.mode != "caught_up":
        raise TimeoutError(f"Learning did not catch up in {seconds} s: {runtime}")


def new_tenant_key(url: str, tenant_id: str) -> str:
    """For a service whose bootstrap key is `BOOTSTRAP_KEY`."""
    with strict_client(url, Authorization=f"Bearer {BOOTSTRAP_KEY}", **{"X-Tenant-Id": tenant_id}) as admin:
        made = admin.post("/v1/admin/api-keys", json={"name": "benchmark", "scopes": ["learn", "review"]})
    return str(made.json()["key"])


def clean_environment() -> dict[str, str]:
    """This process's, without the developer's own settings and model keys."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "AFTERWIT_CACHE" or not name.startswith(("AFTERWIT_", "ANTHROPIC_", "TEMPORAL_"))
    }


@contextmanager
def _serving(home: Path, port: int, settings: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    log = home / "server.log"
    with log.open("wb") as lines:
        server = subprocess.Popen(
            [AFTERWIT, "serve", "--port", str(port)],
            env=clean_environment() | settings | {"AFTERWIT_HOME": str(home)},
            cwd=home,  # Away from the developer's `.env`.
            stdout=subprocess.DEVNULL,
            stderr=lines,
        )
    try:
        yield server
    finally:
        server.send_signal(signal.SIGINT)
        try:
            server.wait(STOP_SECONDS)
        finally:
            server.kill()
            with log.open() as written:
                sys.stderr.writelines(line for line in written if '"level": "info"' not in line)


def wait_until_ready(server: subprocess.Popen[bytes], url: str) -> None:
    with httpx.Client() as client:
        for attempt in Retrying(
            retry=retry_if_exception_type(httpx.HTTPError),
            wait=wait_fixed(POLL_SECONDS),
            stop=stop_after_delay(START_SECONDS),
            reraise=True,
        ):
            with attempt:
                if server.poll() is not None:
                    raise RuntimeError(f"The server for {url} ended with status {server.returncode}.")
                client.get(url).raise_for_status()


def free_port() -> int:
    """It stays reserved until this process ends, so nothing listens on it but the server that it is given to."""
    return _reserved.enter_context(reserved_port())


@contextmanager
def reserved_port() -> Iterator[int]:
    """One that a server can listen on, and that no other program is given while that server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def reserved_temporal_ports(home: Path) -> Iterator[None]:
    """Before a home's first start. On its usual ports, another Temporal could take its place while it is down."""
    with reserved_port() as port, reserved_port() as ui_port:
        (home / "temporal").mkdir(parents=True, exist_ok=True)
        (home / "temporal" / "ports").write_text(f"{port} {ui_port}")
        yield


def _raise_on_error(response: httpx.Response) -> None:
    if response.is_error:
        response.read()
        raise RuntimeError(f"{response.request.url.path} gave {response.status_code}: {response.text}")
