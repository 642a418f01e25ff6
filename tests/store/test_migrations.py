import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from afterwit.store.database import DatabaseUnavailableError
from afterwit.store.migrations import migrate
from afterwit.store.tables import agents, metadata
from tests.store.support import connect

# Says that it is ready, then waits for the URL, so that all replicas set off together.
REPLICA = "from afterwit.store.migrations import migrate; print(flush=True); migrate(input())"


def differences(url):
    with connect(url) as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        return compare_metadata(context, metadata)


def test_the_migrations_give_exactly_the_declared_tables(url):
    assert differences(url)

    migrate(url)

    assert differences(url) == []


def test_migrating_again_keeps_the_rows(url):
    migrate(url)
    with connect(url) as connection:
        connection.execute(insert(agents).values(tenant_id="shop", agent_id="support"))

        migrate(url)

        assert connection.scalars(select(agents.c.agent_id)).all() == ["support"]


def test_several_replicas_can_migrate_at_once(url):
    command = [sys.executable, "-P", "-c", REPLICA]
    replicas = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(3)
    ]
    for replica in replicas:
        replica.stdout.readline()

    for replica in replicas:
        print(url, file=replica.stdin, flush=True)

    for replica in replicas:
        replica.communicate()
    assert [replica.returncode for replica in replicas] == [0, 0, 0]
    assert differences(url) == []


def test_a_database_that_cannot_be_reached_is_reported_with_the_cause(url):
    with pytest.raises(DatabaseUnavailableError, match="does not exist"):
        migrate(url.replace("empty_", "absent_"))
