"""Reaching Temporal as Temporal Cloud is reached: over TLS, with an API key or a certificate."""

import asyncio

import pytest
import trustme

from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from afterwit.runtime.temporal import connect, connect_config
from afterwit.runtime.worker import worker_thread
from tests.runtime.support import new_namespace, owned_database
from tests.runtime.tls_proxy import tls_proxy
from tests.server import eventually

API_KEY = "temporal-key-for-tests"


@pytest.fixture(scope="module")
def namespace(server):
    return new_namespace(server)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = trustme.CA()
    made.cert_pem.write_to_path("ca.pem")
    return made


def configure(folder, **variables):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    return Settings(home=folder / "home")


async def test_every_call_of_a_worker_goes_over_tls_with_the_key(server, namespace, authority, tmp_path):
    async with tls_proxy(namespace["TEMPORAL_ADDRESS"], authority) as (address, calls):

        def work_until_a_workflow_has_run(settings):
            with open_services(settings) as services, worker_thread(services):
                eventually(
                    lambda: any(each[":path"].endswith("RespondActivityTaskCompleted") for each in calls)
                )

        with owned_database(server) as (url, _):
            settings = configure(
                tmp_path,
                AFTERWIT_DATABASE_URL=url,
                AFTERWIT_EMBEDDINGS_MODEL="none",
                TEMPORAL_ADDRESS=address,
                TEMPORAL_NAMESPACE=namespace["TEMPORAL_NAMESPACE"],
                TEMPORAL_API_KEY=API_KEY,
                TEMPORAL_TLS_SERVER_CA_CERT_PATH="ca.pem",
            )
            await asyncio.to_thread(work_until_a_workflow_has_run, settings)

    assert {each.get("authorization") for each in calls} == {f"Bearer {API_KEY}"}
    assert {each.get("temporal-namespace") for each in calls} - {None} == {namespace["TEMPORAL_NAMESPACE"]}


async def test_a_key_alone_turns_tls_on_and_is_not_sent_to_an_untrusted_server(
    namespace, authority, tmp_path
):
    async with tls_proxy(namespace["TEMPORAL_ADDRESS"], authority) as (address, calls):
        settings = configure(tmp_path, TEMPORAL_ADDRESS=address, TEMPORAL_API_KEY=API_KEY)
        with pytest.raises(RuntimeError, match="UnknownIssuer"):
            await connect(connect_config(settings))
    assert calls == []


async def test_a_client_certificate_is_presented(namespace, authority, tmp_path):
    issued = authority.issue_cert("afterwit.example")
    issued.cert_chain_pems[0].write_to_path("client.pem")
    issued.private_key_pem.write_to_path("client.key")
    certificate = {
        "TEMPORAL_TLS_CLIENT_CERT_PATH": "client.pem",
        "TEMPORAL_TLS_CLIENT_KEY_PATH": "client.key",
    }

    async with tls_proxy(namespace["TEMPORAL_ADDRESS"], authority, needs_certificate=True) as (
        address,
        calls,
    ):
        trusting = {"TEMPORAL_ADDRESS": address, "TEMPORAL_TLS_SERVER_CA_CERT_PATH": "ca.pem"}
        with pytest.raises(RuntimeError):
            await connect(connect_config(configure(tmp_path, **trusting)))
        assert calls == []

        client = await connect(connect_config(configure(tmp_path, **trusting, **certificate)))
        assert await client.service_client.check_health()


def test_the_environment_wins_over_the_file_and_neither_reaches_the_local_temporal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "shell")
    settings = configure(
        tmp_path, TEMPORAL_ADDRESS="127.0.0.1:1", TEMPORAL_NAMESPACE="file", TEMPORAL_API_KEY=""
    )

    assert connect_config(settings) == {"target_host": "127.0.0.1:1", "namespace": "shell"}
    assert connect_config(settings, "127.0.0.1:2") == {"target_host": "127.0.0.1:2"}
