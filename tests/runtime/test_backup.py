import stat

import pytest

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import local_postgres
from afterwit.store.migrations import migrate
from tests.runtime.support import PASSWORD, afterwit, execute, owned_database, refusal, row_counts
from tests.server import Tenant, eventually, free_port, serving
from tests.workflows.support import RULE, TASK

CACHE = Settings().cache
AGENTS = "SELECT agent_id FROM agents ORDER BY 1"


def succeeds(*arguments, **environment):
    result = afterwit(*arguments, **environment)
    assert result.exit_code == 0, result.stderr


@pytest.fixture
def empty(server):
    with owned_database(server) as urls:
        yield urls


@pytest.fixture(scope="module")
def backup(server, tmp_path_factory):
    """Of two tenants, by the tables' owner, whom row-level security binds."""
    file = tmp_path_factory.mktemp("backups") / "afterwit.dump"
    with owned_database(server) as (url, superusers_url):
        migrate(url)
        execute(
            superusers_url,
            "INSERT INTO agents (tenant_id, agent_id, settings) VALUES ('a', 'quokka', '{}'), ('b', 'wombat', '{}')",
        )
        assert execute(url, AGENTS) == []
        succeeds("backup", file, AFTERWIT_DATABASE_URL=url)
    return file


@pytest.mark.full
def test_a_new_home_restored_from_a_running_one_has_its_keys_recall_and_pending_learning(tmp_path):
    file, old, new = tmp_path / "afterwit.dump", tmp_path / "old", tmp_path / "new"
    with serving(old, TEMPORAL_ADDRESS=f"127.0.0.1:{free_port()}", AFTERWIT_WORKER_ENABLED="false") as server:
        tenant = server.new_tenant()
        tenant.remember("Refunds take five days.")
        tenant.record_failure(TASK, RULE)
        succeeds("backup", file, AFTERWIT_HOME=old)

    succeeds("restore", file, AFTERWIT_HOME=new)

    with serving(new) as server:
        tenant = Tenant(tenant.id, tenant.key, server.client(tenant.key))
        assert "five days" in tenant.recall("How long do refunds take?")["instructions"]
        eventually(lambda: RULE in tenant.recall(TASK)["instructions"])


def test_a_restore_makes_a_new_home(backup, tmp_path):
    succeeds("restore", backup, AFTERWIT_HOME=tmp_path / "home")

    with local_postgres(tmp_path / "home", CACHE) as url:
        assert execute(url, AGENTS) == ["quokka", "wombat"]


def test_an_ordinary_owner_backs_up_and_restores_every_tenant_under_the_same_policies(backup, empty):
    url, superusers_url = empty

    succeeds("restore", backup, AFTERWIT_DATABASE_URL=url)

    assert execute(superusers_url, AGENTS) == ["quokka", "wombat"]
    assert execute(url, AGENTS) == []
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


def test_a_homes_rows_all_move_to_an_ordinary_owner_and_on_to_another(server, tenant, empty, tmp_path):
    tenant.remember("Refunds take five days.")
    tenant.record(TASK)
    url, superusers_url = empty
    succeeds("backup", tmp_path / "home.dump", AFTERWIT_HOME=server.home)
    succeeds("restore", tmp_path / "home.dump", AFTERWIT_DATABASE_URL=url)

    succeeds("backup", tmp_path / "owner.dump", AFTERWIT_DATABASE_URL=url)

    with owned_database(server) as (another, superusers_other):
        succeeds("restore", tmp_path / "owner.dump", AFTERWIT_DATABASE_URL=another)
        counts = row_counts(superusers_other)
    assert counts == row_counts(superusers_url)
    assert all(counts[table] for table in ("api_keys", "episodes", "memories"))


def test_a_restore_overwrites_nothing(server, tenant, backup):
    tenant.remember("Refunds take five days.")

    assert "overwrites nothing" in refusal("restore", backup, AFTERWIT_HOME=server.home)

    assert tenant.memories() == ["Refunds take five days."]
    with local_postgres(server.home, CACHE) as url:
        assert "wombat" not in execute(url, AGENTS)


def test_a_backup_that_was_cut_short_restores_nothing(backup, empty, tmp_path):
    url, _ = empty
    cut = tmp_path / "cut.dump"
    cut.write_bytes(backup.read_bytes()[:-20])

    assert "Nothing was written" in refusal("restore", cut, AFTERWIT_DATABASE_URL=url)

    assert execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.parametrize(
    ("content", "reason"), [(None, "can be read"), ("", "wrote"), ("DROP TABLE agents;", "wrote")]
)
def test_another_file_is_refused_before_a_home_is_made(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "file").write_text(content)

    assert reason in refusal("restore", tmp_path / "file", AFTERWIT_HOME=tmp_path / "home")

    assert not (tmp_path / "home").exists()


def test_a_backup_replaces_no_file(server, tmp_path):
    (tmp_path / "file").write_text("last night's")

    assert "exists" in refusal("backup", tmp_path / "file", AFTERWIT_HOME=server.home)

    assert (tmp_path / "file").read_text() == "last night's"


def test_a_backup_that_fails_says_why_and_leaves_no_file(server, empty, tmp_path):
    url, superusers_url = empty
    file = tmp_path / "afterwit.dump"
    down = f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/afterwit"

    assert "nothing to back up" in refusal("backup", file, AFTERWIT_HOME=tmp_path / "mistyped")
    assert "nothing to back up" in refusal("backup", file, AFTERWIT_DATABASE_URL=url)
    assert "Cannot write" in refusal("backup", tmp_path / "absent/file", AFTERWIT_HOME=server.home)
    assert PASSWORD not in refusal("backup", file, AFTERWIT_DATABASE_URL=down)
    migrate(url)
    execute(superusers_url, "CREATE TABLE not_the_owners ()")
    assert "permission denied" in refusal("backup", file, AFTERWIT_DATABASE_URL=url)

    assert list(tmp_path.iterdir()) == []
