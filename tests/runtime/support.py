"""What the tests of an operator's commands share: databases and namespaces of their own, on the shared servers."""

import asyncio
import uuid
from contextlib import contextmanager

from google.protobuf.duration_pb2 import Duration
from sqlalchemy import func, select, text
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from typer.testing import CliRunner

from afterwit.runtime.cli import app
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres
from afterwit.runtime.stack.temporal import local_temporal_address
from afterwit.store.database import psycopg_url
from afterwit.store.tables import metadata
from tests.store.support import connect

PASSWORD = "hunter2"


def afterwit(*arguments, **environment):
    environment = {name: str(value) for name, value in environment.items()}
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)


def refusal(*arguments, **environment):
    """The one line that a failed command printed."""
    result = afterwit(*arguments, **environment)
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


@contextmanager
def owned_database(server, pgvector=True):
    """The URLs of an empty database: for its owner, who is no superuser, and for the superuser."""
    name = f"owned_{uuid.uuid4().hex}"
    with local_postgres(server.home, Settings().cache) as running:
        with connect(running) as connection:
            connection.execute(text(f"CREATE ROLE {name} LOGIN"))
            connection.execute(text(f"CREATE DATABASE {name} OWNER {name}"))
        url = psycopg_url(running).set(database=name)
        if pgvector:
            execute(url, "CREATE EXTENSION vector")
        yield url.set(username=name, password=PASSWORD).render_as_string(False), url.render_as_string()
        execute(running, f"DROP DATABASE {name} WITH (FORCE)")


def execute(url, statement):
    with connect(url) as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalars().all() if result.returns_rows else None


def row_counts(superusers_url):
    with connect(superusers_url) as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
        }


def new_namespace(server):
    """Its `TEMPORAL_*` variables."""
    address, name = local_temporal_address(server.home), f"namespace-{uuid.uuid4().hex}"

    async def register():
        client = await Client.connect(address)
        await client.workflow_service.register_namespace(
            RegisterNamespaceRequest(
                namespace=name, workflow_execution_retention_period=Duration(seconds=86400)
            )
        )

    asyncio.run(register())
    return {"TEMPORAL_ADDRESS": address, "TEMPORAL_NAMESPACE": name}
