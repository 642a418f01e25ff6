"""Reaches Postgres and Temporal, running local ones where the settings name none."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pydantic import SecretStr
from temporalio.client import Client

from afterwit.retrieval.index import Indexes
from afterwit.runtime.database import database_url, explaining_database_errors
from afterwit.runtime.embedders import embedder_with_deadline, load_embedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.language_model import language_model
from afterwit.runtime.namespace import prepare_namespace
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import LocalTemporal, StackError, local_temporal
from afterwit.runtime.temporal import connect, connect_config
from afterwit.service.core import Core
from afterwit.store.database import Database
from afterwit.store.migrations import migrate


@dataclass(frozen=True)
class Services:
    core: Core
    settings: Settings
    """With `database_url` naming the Postgres in use, local or not."""
    local_temporal: LocalTemporal | None

    async def temporal(self) -> Client:
        """A new client, with the namespace ready for our workflows. It raises while Temporal is down."""
        local_address = self.local_temporal.address if self.local_temporal else None
        client = await connect(connect_config(self.settings, local_address))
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
            url = held.enter_context(database_url(settings))
            settings.database_url = SecretStr(url)
            database = Database(url, pool_size=settings.db_pool_size)
            held.callback(database.close)
            with explaining_database_errors():
                migrate(url)
                database.ping()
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
                    embedder_with_deadline(settings),
                    settings.policy,
                ),
                settings,
                temporal.result(),
            )
        except StackError as error:
            raise StartupError(str(error)) from error
        held.enter_context(services.core.indexes.dropping_erased())
        yield services
