"""Reaches Postgres and Temporal, running local ones where the settings name none."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from afterwit.retrieval.embedder import OnnxEmbedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.language_model import language_model
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import LocalTemporal, StackError, local_postgres, local_temporal
from afterwit.service.core import Core
from afterwit.store.database import Database, DatabaseUnavailableError
from afterwit.store.migrations import migrate
from afterwit.workflows.failures import DATA_CONVERTER
from afterwit.workflows.registry import prepare_namespace

_EMBEDDER = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")


@dataclass(frozen=True)
class Services:
    core: Core
    settings: Settings
    local_temporal: LocalTemporal | None

    async def temporal(self) -> Client:
        """A new client, with the namespace ready for our workflows. It raises while Temporal is down."""
        if self.local_temporal:
            config = ClientConnectConfig(target_host=self.local_temporal.address)
        else:
            config = ClientConfig.load_client_connect_config()
            config["target_host"] = self.settings.temporal_address or ""
        client = await Client.connect(**config, data_converter=DATA_CONVERTER)
        await prepare_namespace(client)
        return client


@contextmanager
def open_services(settings: Settings) -> Iterator[Services]:
    with ExitStack() as held:

        def start_temporal() -> LocalTemporal | None:
            if settings.temporal_address:
                return None
            return held.enter_context(local_temporal(settings.home, settings.cache))

        def start_database() -> Database:
            if settings.database_url:
                url = settings.database_url.get_secret_value()
            else:
                url = held.enter_context(local_postgres(settings.home, settings.cache))
            migrate(url)
            database = Database(url, pool_size=settings.db_pool_size)
            held.callback(database.close)
            return database

        try:
            with ThreadPoolExecutor() as threads:
                temporal, database = threads.submit(start_temporal), threads.submit(start_database)
                embedder = _load_embedder(settings)
            services = Services(
                Core(database.result(), embedder, language_model(settings, database.result())),
                settings,
                temporal.result(),
            )
        except StackError as error:
            raise StartupError(str(error)) from error
        except DatabaseUnavailableError as error:
            raise StartupError(f"Postgres cannot be reached: {error}") from error
        yield services


def _load_embedder(settings: Settings) -> OnnxEmbedder:
    try:
        return OnnxEmbedder(settings.cache, *_EMBEDDER)
    except Exception as error:
        raise StartupError(
            f"The embedding model {_EMBEDDER[0]} could not be loaded into {settings.cache}; "
            f"the first start downloads it from Hugging Face. {error}"
        ) from error
