"""Connects to Temporal, Temporal Cloud included."""

import os

from dotenv import dotenv_values
from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from afterwit.runtime.settings import Settings
from afterwit.runtime.tracing import temporal_interceptors
from afterwit.workflows.failures import DATA_CONVERTER


def connect_config(settings: Settings, local_address: str | None = None) -> ClientConnectConfig:
    """The `TEMPORAL_*` variables are about another server than the local one. Like ours, they may be in `.env`."""
    if local_address:
        return ClientConnectConfig(target_host=local_address)
    variables = {
        name: value
        for source in (dotenv_values(".env"), os.environ)
        for name, value in source.items()
        if value
    }
    config = ClientConfig.load_client_connect_config(override_env_vars=variables)
    config["target_host"] = settings.temporal_address or ""
    return config


async def connect(config: ClientConnectConfig) -> Client:
    return await Client.connect(**config, data_converter=DATA_CONVERTER, interceptors=temporal_interceptors())
