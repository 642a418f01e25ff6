import uuid

import pytest
from sqlalchemy import exc, func, insert, select, text, update

from afterwit.store.database import Database, psycopg_url
from afterwit.store.isolation import UnsafeRoleError
from afterwit.store.migrations import migrate
from afterwit.store.tables import agents, metadata
from tests.store.support import connect

EVERY_AGENT = select(agents.c.agent_id).order_by(agents.c.agent_id)


def owned_by_a_new_role(url, rights=""):
    role = f"owner_{uuid.uuid4().hex}"
    with connect(url) as connection:
        connection.execute(text(f"CREATE ROLE {role} LOGIN {rights}"))
        connection.execute(text(f"ALTER DATABASE {psycopg_url(url).database} OWNER TO {role}"))
        connection.execute(text("CREATE EXTENSION vector"))
    return psycopg_url(url).set(username=role).render_as_string()


@pytest.fixture(params=["a superuser", "the tables' owner"])
def database(request, url):
    """With one connection, so that each tenant gets it straight after the other."""
    url = url if request.param == "a superuser" else owned_by_a_new_role(url)
    migrate(url)
    database = Database(url, pool_size=1)
    for tenant_id in ("amber", "birch"):
        with database.transaction(tenant_id) as tx:
            tx.connection.execute(insert(agents).values(tenant_id=tenant_id, agent_id=f"{tenant_id}-agent"))
    yield database
    database.close()


def test_a_query_that_forgets_its_tenant_reads_and_changes_no_other(database):
    with database.transaction("amber") as tx:
        assert tx.connection.scalars(EVERY_AGENT).all() == ["amber-agent"]
        assert tx.connection.execute(update(agents).values(agent_id="renamed")).rowcount == 1
    with pytest.raises(exc.ProgrammingError, match="row-level security"), database.transaction("birch") as tx:
        tx.connection.execute(insert(agents).values(tenant_id="amber", agent_id="planted"))

    with database.autocommit("birch") as tx:  # The rollback has not brought back the tenant before.
        assert tx.connection.scalars(EVERY_AGENT).all() == ["birch-agent"]
    with database.across_tenants() as connection:
        assert connection.scalars(EVERY_AGENT).all() == ["birch-agent", "renamed"]


def test_every_table_has_its_policy_in_force(database):
    with database.autocommit("amber") as tx:
        open_tables = [
            name
            for name in metadata.tables
            if not tx.connection.scalar(select(func.row_security_active(name)))
        ]
    assert open_tables == []


def test_a_new_connection_names_its_tenant_again(database):
    with database.autocommit("amber") as tx:
        tx.connection.invalidate()
    with database.autocommit("amber") as tx:
        assert tx.connection.scalars(EVERY_AGENT).all() == ["amber-agent"]


def test_a_role_that_would_bypass_the_policies_is_refused(url):
    with pytest.raises(UnsafeRoleError, match="NOBYPASSRLS"):
        Database(owned_by_a_new_role(url, "BYPASSRLS"), pool_size=1).ping()


def test_a_connection_that_postgres_closed_while_idle_fails_no_request(database, url):
    with database.autocommit("amber") as tx, database.across_tenants() as other:
        backends = [each.scalar(select(func.pg_backend_pid())) for each in (tx.connection, other)]
    with connect(url) as admin:
        assert all(admin.scalar(select(func.pg_terminate_backend(pid, 10_000))) for pid in backends)

    database.ping()
    with database.autocommit("amber") as tx:
        assert tx.connection.scalars(EVERY_AGENT).all() == ["amber-agent"]
