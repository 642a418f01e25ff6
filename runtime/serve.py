"""Runs the whole service: the API in this process, a worker beside it, and local services if need be."""

import gc
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urljoin

import uvicorn
import uvloop
from filelock import FileLock, Timeout

from afterwit.api.app import create_app
from afterwit.api.authenticator import Authenticator
from afterwit.api.bounded_head import BoundedHead
from afterwit.api.console.links import TemporalUi, link
from afterwit.api.gateway import Gateway
from afterwit.api.nudger import Nudger
from afterwit.api.oidc import Issuer
from afterwit.api.rate_limit import RateLimit
from afterwit.api.signing_keys import SigningKeys
from afterwit.home import KEY_FILE, URL_FILE
from afterwit.retrieval.onnx_embedder import OnnxEmbedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.first_key import LOCAL_TENANT, ensure_first_key
from afterwit.runtime.logs import configure_logging
from afterwit.runtime.services import Services, open_services
from afterwit.runtime.settings import Settings, load_settings
from afterwit.runtime.stack import child_process
from afterwit.runtime.temporal import connect_config
from afterwit.runtime.tracing import tracer_provider
from afterwit.service.core import Core
from afterwit.service.sessions import issue_link

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    url: str
    api_key: str | None
    temporal_ui: TemporalUi | None
    core: Core
    api: Future[None]
    """Done once the API has stopped."""

    def console_link(self, page: str | None = None) -> str:
        """Where there is a local key, the link signs its first visitor in with that, for an hour."""
        token = self.api_key and issue_link(self.core, LOCAL_TENANT, self.api_key)
        return urljoin(f"{self.url}/console/", link("sign-in", token=token, back=page))


def serve(host: str, port: int) -> None:
    settings = load_settings()
    configure_logging(settings.log_level)
    _on_signal(_quit)  # A first start may be deep in a download.
    with suppress(KeyboardInterrupt), running(settings, host, port) as service:
        _on_signal(_stop_in_order)
        print(f"Afterwit is ready at {service.url} (API reference: {service.url}/docs)")
        print(f"Console: {service.console_link()}")
        if service.temporal_ui:
            print(f"Workflow history: {service.temporal_ui.url}")
        if service.api_key:
            print(f"API key: in {settings.home / KEY_FILE}, where the CLI and the SDK find it")
        sys.stdout.flush()
        gc.freeze()  # All that start-up made lives on, and would only lengthen each collection.
        service.api.result()


def _on_signal(handler: Callable[[int, object], None]) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, handler)


def _stop_in_order(_number: int, _frame: object) -> None:
    _on_signal(_quit)
    raise KeyboardInterrupt


def _quit(number: int, _frame: object) -> None:
    """Safe at any moment: every child has a watchdog that stops it once this process is gone."""
    os._exit(128 + number)


@contextmanager
def running(settings: Settings, host: str = "127.0.0.1", port: int = 0) -> Iterator[Service]:
    with ExitStack() as held:
        listener = held.enter_context(_bind(host, port))
        services = held.enter_context(open_services(settings))
        url = _url(listener)
        # Replicas of a deployment that has its own key keep nothing on disk.
        is_stateless = settings.database_url and settings.bootstrap_admin_key
        api_key = None if is_stateless else ensure_first_key(services.core, settings.home)
        if api_key:
            held.enter_context(_advertised(settings, url))
        api = held.enter_context(_api(services, listener))
        if settings.worker_enabled:
            held.enter_context(_worker(services))
        yield Service(url, api_key, _temporal_ui(services), services.core, api)


def _temporal_ui(services: Services) -> TemporalUi | None:
    url, local = services.settings.temporal_ui_url, services.local_temporal
    if local:
        return TemporalUi(str(url or local.ui_url))
    if url is None:
        return None
    return TemporalUi(str(url), connect_config(services.settings).get("namespace") or TemporalUi.namespace)


def _bind(host: str, port: int) -> socket.socket:
    """Bound first, so that a port in use is reported at once; it refuses connections until the API listens."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise StartupError(
            f"Cannot listen on {host}:{port} ({error}). Choose another with --port."
        ) from error
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _advertised(settings: Settings, url: str) -> Iterator[None]:
    """Tells local clients where the service is, unless another process of this home already has."""
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(FileLock(settings.home / "url.lock", blocking=False, thread_local=False))
            (settings.home / URL_FILE).write_text(url)
            held.callback((settings.home / URL_FILE).unlink, missing_ok=True)
        yield


@contextmanager
def _in_thread(name: str, run: Callable[[], None], stop: Callable[[], None]) -> Iterator[Future[None]]:
    with ThreadPoolExecutor(1, thread_name_prefix=name) as thread:
        try:
            yield thread.submit(run)
        finally:
            stop()


@contextmanager
def _api(services: Services, listener: socket.socket) -> Iterator[Future[None]]:
    settings = services.settings
    if isinstance(services.core.embedder, OnnxEmbedder) and (os.cpu_count() or 1) > 1:
        services.core.embedder.use_idle_core()
    gateway = Gateway(services.core, Nudger(services.temporal))
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(
                gateway,
                _authenticator(gateway, settings),
                max_request_bytes=settings.max_request_bytes,
                mcp_allowed_hosts=settings.mcp_allowed_hosts,
                tracer_provider=tracer_provider(),
                temporal_ui=_temporal_ui(services),
            ),
            http=BoundedHead,
            log_config=None,
            access_log=False,  # Query strings hold user ids.
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            ws="none",
        )
    )

    async def serve_and_nudge() -> None:
        async with gateway:
            await server.serve([listener])

    with _in_thread(
        "api", lambda: uvloop.run(serve_and_nudge()), lambda: setattr(server, "should_exit", True)
    ) as api:
        while not server.started:
            if wait([api], timeout=0.01).done:
                raise StartupError(f"The API did not start: {api.exception()}")
        yield api


def _authenticator(gateway: Gateway, settings: Settings) -> Authenticator:
    issuer = None
    if settings.oidc_issuer and settings.oidc_audience:
        keys = SigningKeys(settings.oidc_issuer, str(settings.oidc_jwks_url or "") or None)
        issuer = Issuer(settings.oidc_issuer, settings.oidc_audience, settings.oidc_tenant_claim, keys)
    return Authenticator(
        gateway,
        bootstrap_key=settings.bootstrap_admin_key.get_secret_value()
        if settings.bootstrap_admin_key
        else None,
        issuer=issuer,
        by_actor=RateLimit(settings.rate_limit_per_minute),
        failures_by_address=RateLimit(settings.ip_rate_limit_per_minute),
    )


@contextmanager
def _worker(services: Services) -> Iterator[None]:
    """A process of its own, so that learning never holds the interpreter while a recall waits."""
    argv = [sys.executable, "-P", "-m", "afterwit.runtime.worker"]
    arguments = pickle.dumps((services.settings, services.local_temporal))
    stopping = threading.Event()

    def keep_running() -> None:
        while not stopping.is_set():
            with child_process(argv, stdin=subprocess.PIPE, bufsize=0) as worker:
                assert worker.stdin is not None
                with suppress(BrokenPipeError):
                    worker.stdin.write(arguments)
                while worker.poll() is None and not stopping.wait(0.5):
                    pass
            if not stopping.wait(1):
                logger.warning("The worker ended with status %s; starting another", worker.returncode)

    with _in_thread("worker", keep_running, stopping.set):
        yield
