import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import psutil
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from afterwit.runtime.stack import StackError, local_temporal, temporal
from tests.runtime.stack.support import descendants, started_since


async def test_histories_retention_and_ports_survive_a_restart(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "elsewhere")
    monkeypatch.setenv("TEMPORAL_TLS", "true")
    home = tmp_path / "a home?#"
    with local_temporal(home, cache) as first:
        client = await Client.connect(first.address)
        workflow = await client.start_workflow("Kept", id="kept", task_queue="queue")
    with local_temporal(home, cache) as second:
        assert second == first
        assert (await workflow.describe()).workflow_type == "Kept"
        request = DescribeNamespaceRequest(namespace="default")
        namespace = await client.workflow_service.describe_namespace(request)
        assert namespace.config.workflow_execution_retention_ttl.ToTimedelta() == timedelta(days=30)


def test_it_serves_its_ui_and_listens_on_loopback_only(tmp_path, cache):
    before = descendants()
    with local_temporal(tmp_path, cache) as running:
        assert "<html" in httpx.get(running.ui_url, trust_env=False).text
        sockets = [each for process in started_since(before) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


async def test_it_moves_with_its_histories_when_its_port_is_taken(tmp_path, cache):
    with local_temporal(tmp_path, cache) as first:
        client = await Client.connect(first.address)
        await client.start_workflow("Kept", id="kept", task_queue="queue")
    host, port = first.address.split(":")
    with socket.create_server((host, int(port))), local_temporal(tmp_path, cache) as second:
        assert second.address != first.address
        client = await Client.connect(second.address)
        assert (await client.get_workflow_handle("kept").describe()).workflow_type == "Kept"


def test_homes_that_race_for_the_same_ports_each_get_their_own(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(temporal, "USUAL_PORTS", temporal._free_ports((0, 0)))
    contexts = [local_temporal(tmp_path / name, cache) for name in "abc"]
    with ThreadPoolExecutor(len(contexts)) as threads:
        started = list(threads.map(lambda context: context.__enter__(), contexts))
        list(threads.map(lambda context: context.__exit__(None, None, None), contexts))
    assert len({each.address for each in started}) == len({each.ui_url for each in started}) == 3


def test_a_damaged_database_is_reported_and_left_as_it_is(tmp_path, cache):
    database = tmp_path / "temporal" / temporal.DATABASE_FILE
    database.parent.mkdir()
    database.write_text("damaged" * 100)
    with pytest.raises(StackError, match="not a database"), local_temporal(tmp_path, cache):
        pass
    assert database.read_text() == "damaged" * 100
