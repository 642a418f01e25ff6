import uuid

import pytest
from sqlalchemy import text

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres
from afterwit.store.database import psycopg_url
from tests.store.support import connect


@pytest.fixture
def url(server):
    """An empty database."""
    name = f"empty_{uuid.uuid4().hex}"
    with local_postgres(server.home, Settings().cache) as running, connect(running) as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        yield psycopg_url(running).set(database=name).render_as_string(hide_password=False)
