"""Checks of Temporal, from the connection to the workers that poll it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConnectConfig
from temporalio.service import RPCError

from afterwit.runtime.doctor.results import START_IT, CheckFailedError, CheckResult, in_turn, run_check
from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import Settings, load_settings
from afterwit.runtime.stack.server import is_running
from afterwit.runtime.stack.temporal import local_temporal_address, temporal_folder
from afterwit.runtime.temporal import connect, connect_config
from afterwit.workflows.policies import AGENT, TASK_QUEUE, TENANT

T = TypeVar("T")

_PATIENCE_SECONDS = 15
_RECENTLY = timedelta(minutes=2)  # An idle worker's poll lasts a minute.
_CHECK_CONNECTION = "Check TEMPORAL_ADDRESS, TEMPORAL_API_KEY and the TEMPORAL_TLS_* variables."


def check_temporal(settings: Settings) -> Iterator[CheckResult]:
    temporal = _Temporal(settings)
    return in_turn(
        {
            "Temporal": temporal.connection,
            "namespace": temporal.namespace,
            "search attributes": temporal.search_attributes,
            "worker": temporal.workers,
        }
    )


def require_worker_here() -> None:
    """A worker has no port to ask, so Temporal is asked whether one on this host takes work."""
    temporal = _Temporal(load_settings())
    result = run_check("worker", lambda: temporal.workers(host=socket.gethostname()))
    if result.status != "ok":
        raise StartupError(result.detail)


class _Temporal:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def connection(self) -> str:
        tls = self._ask(lambda client: asyncio.sleep(0, client.service_client.config.tls), _CHECK_CONNECTION)
        return f"It answers at {self._config()['target_host']}, {'over' if tls else 'without'} TLS."

    def namespace(self) -> str:
        described = self._ask(
            lambda client: client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace)
            ),
            "Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY, or run `temporal operator namespace create`.",
        )
        days = described.config.workflow_execution_retention_ttl.ToTimedelta() / timedelta(days=1)
        return f"{described.namespace_info.name} keeps history for {days:g} days."

    def search_attributes(self) -> str:
        # A query, since Temporal Cloud does not let a client list them.
        names = f"{TENANT.name} and {AGENT.name}"
        self._ask(
            lambda client: client.count_workflows(f"{TENANT.name} = '-' AND {AGENT.name} = '-'"),
            f"Start a worker, which adds {names}. On Temporal Cloud add them yourself, as keywords.",
        )
        return f"{names} can be searched."

    def workers(self, host: str | None = None) -> str:
        queue = self._ask(
            lambda client: client.workflow_service.describe_task_queue(
                DescribeTaskQueueRequest(
                    namespace=client.namespace,
                    task_queue=TaskQueue(name=TASK_QUEUE),
                    task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
                )
            ),
            _CHECK_CONNECTION,
        )
        polling = {
            poller.identity
            for poller in queue.pollers
            if datetime.now(UTC) - poller.last_access_time.ToDatetime(UTC) < _RECENTLY
            and host in (None, poller.identity.partition("@")[2])
        }
        if not polling:
            raise CheckFailedError(
                f"No worker{f' on {host}' if host else ''} has polled in the last two minutes.",
                "Nothing is learned without one. Run `afterwit worker` with the same settings, and read its log.",
            )
        return f"{len(polling)} polled in the last two minutes."

    def _config(self) -> ClientConnectConfig:
        if self._settings.temporal_address:
            return connect_config(self._settings)
        if not is_running(temporal_folder(self._settings.home)):
            raise CheckFailedError(f"The local one in {self._settings.home} is not running.", START_IT)
        return connect_config(self._settings, local_temporal_address(self._settings.home))

    def _ask(self, question: Callable[[Client], Awaitable[T]], advice: str) -> T:
        config = self._config()

        async def ask() -> T:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await question(await connect(config))

        try:
            return asyncio.run(ask())
        except TimeoutError:
            raise CheckFailedError(f"No answer came in {_PATIENCE_SECONDS} s.", _CHECK_CONNECTION) from None
        except (RPCError, RuntimeError) as error:
            key = config.get("api_key")
            raise CheckFailedError(str(error).replace(key, "***") if key else str(error), advice) from None
