"""Reaches Postgres and Temporal, running local ones where the settings name none."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pydantic import SecretStr
from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from afterwit.retrieval.index import Indexes
from afterwit.runtime.embedders import hurried_embedder, load_embedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.language_model import language_model
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import LocalTemporal, StackError, local_postgres, local_temporal
from afterwit.runtime.tracing import temporal_interceptors
from afterwit.service.core import Core
from afterwit.store.database import Database
from afterwit.store.migrations import migrate
from afterwit.workflows.failures import DATA_CONVERTER
from afterwit.workflows.registry import prepare_namespace


@dataclass(frozen=True)
class Services:
    core: Core
    settings: Settings
    """With `database_url` naming the Postgres in use, local or not."""
    local_temporal: LocalTemporal | None

    async def temporal(self) -> Client:
        """A new client, with the namespace ready for our workflows. It raises while Temporal is down."""
        if self.local_temporal:
            config = ClientConnectConfig(target_host=self.local_temporal.address)
        else:
            config = ClientConfig.load_client_connect_config()
            config["target_host"] = self.settings.temporal_address or ""
        client = await Client.connect(
            **config, data_converter=DATA_CONVERTER, interceptors=temporal_interceptors()
        )
        await prepare_namespace(client)
        return client


@contextmanager
def open_services(settings: Settings, parents_temporal: LocalTemporal | None = None) -> Iterator[Services]:
    settings = settings.model_copy()
    with ExitStack() as held:

        def start_temporal() -> LocalTemporal | None:
            if settings.temporal_address or parents_temporal:
                return parents_temporal
            return held.enter_context(local_temporal(settings.home, settings.cache))

        def start_database() -> Database:
            if not settings.database_url:
                settings.database_url = SecretStr(
                    held.enter_context(local_postgres(settings.home, settings.cache))
                )
            url = settings.database_url.get_secret_value()
            database = Database(url, pool_size=settings.db_pool_size)
            held.callback(database.close)
            try:
                migrate(url)
                database.ping()
            except Exception as error:  # It may be down, refuse us, or lack pgvector.
                reason = str(error).partition("\n")[0]
                raise StartupError(f"Cannot use Postgres (AFTERWIT_DATABASE_URL): {reason}") from error
            return database

        try:
            with ThreadPoolExecutor() as threads:
                temporal, database = threads.submit(start_temporal), threads.submit(start_database)
                embedder = load_embedder(settings)
            services = Services(
                Core(
                    database.result(),
                    embedder,
                    Indexes(database.result(), embedder.model),
                    language_model(settings, database.result()),
                    hurried_embedder(settings),
                    settings.policy,
                ),
                settings,
                temporal.result(),
            )
        except StackError as error:
            raise StartupError(str(error)) from error
        held.enter_context(services.core.indexes.dropping_erased())
        yield services
