"""Upgrades, to a later release that has one more migration."""

import os
import shutil
import subprocess
import sys

import pytest

from afterwit.store import migrations
from tests.runtime.support import afterwit, execute, owned_database, refusal
from tests.server import free_port

RENAMES_AGENTS = """
from alembic import op

revision, down_revision = "later", {latest!r}

def upgrade():
    op.execute("ALTER TABLE agents ADD COLUMN former_id text")
    op.execute("UPDATE agents SET former_id = agent_id, agent_id = upper(agent_id)")
    op.execute({last_step!r})
"""
LATER_PROGRAM = """
import pathlib, sys
from afterwit.runtime.cli import main
from afterwit.store import migrations
migrations.SCRIPTS = pathlib.Path(sys.argv.pop(1))
main()
"""
AGENTS = "SELECT agent_id FROM agents ORDER BY 1"
VERSION = "SELECT version_num FROM alembic_version"


class Deployment:
    def __init__(self, folder, url, superusers_url):
        self.folder, self.superusers_url = folder, superusers_url
        self.environment = {"AFTERWIT_DATABASE_URL": url, "AFTERWIT_HOME": str(folder / "home")}

    def query(self, statement):
        return execute(self.superusers_url, statement)

    def later_scripts(self, last_step="SELECT 1"):
        scripts = shutil.copytree(migrations.SCRIPTS, self.folder / "later")
        [latest] = self.query(VERSION)
        (scripts / "versions/rename_agents.py").write_text(
            RENAMES_AGENTS.format(latest=latest, last_step=last_step)
        )
        return scripts


@pytest.fixture
def deployment(server, tmp_path):
    with owned_database(server) as urls:
        made = Deployment(tmp_path, *urls)
        assert afterwit("migrate", **made.environment).stdout.startswith("Applied 0001 (initial)")
        made.query(
            "INSERT INTO agents (tenant_id, agent_id, settings) VALUES ('a', 'quokka', '{}'), ('b', 'wombat', '{}')"
        )
        yield made


def test_an_upgrade_reaches_every_tenants_rows_once_and_the_older_program_then_refuses(
    deployment, monkeypatch
):
    with monkeypatch.context() as later:
        later.setattr(migrations, "SCRIPTS", deployment.later_scripts())
        assert afterwit("migrate", **deployment.environment).stdout == "Applied later (rename_agents).\n"
        assert afterwit("migrate", **deployment.environment).stdout == "The schema is already current.\n"
    assert deployment.query(AGENTS) == ["QUOKKA", "WOMBAT"]

    line = refusal("migrate", **deployment.environment)

    assert "schema later, which is newer than this program's" in line
    assert "Upgrade Afterwit" in line
    assert deployment.query(VERSION) == ["later"]


@pytest.mark.parametrize(
    ("last_step", "reason"),
    [
        ("DROP TABLE absent", 'table "absent" does not exist'),
        ("SELECT former_id::integer FROM agents", "InvalidTextRepresentation"),
    ],
)
def test_a_failed_migration_is_named_without_users_text_and_changes_nothing(
    deployment, monkeypatch, last_step, reason
):
    before = deployment.query(VERSION)
    monkeypatch.setattr(migrations, "SCRIPTS", deployment.later_scripts(last_step))

    line = refusal("migrate", **deployment.environment)

    assert (
        line == f"afterwit: Migration later (rename_agents) failed, and the database is unchanged: {reason}"
    )
    assert (deployment.query(AGENTS), deployment.query(VERSION)) == (["quokka", "wombat"], before)


def test_a_server_whose_migration_fails_exits_and_is_never_ready(deployment):
    scripts = deployment.later_scripts("DROP TABLE absent")
    unused = {"TEMPORAL_ADDRESS": f"127.0.0.1:{free_port()}", "AFTERWIT_EMBEDDINGS_MODEL": "none"}

    served = subprocess.run(
        [sys.executable, "-P", "-c", LATER_PROGRAM, scripts, "serve", "--port", "0"],
        env=os.environ | deployment.environment | unused,
        capture_output=True,
        text=True,
    )

    assert (served.returncode, served.stdout) == (1, "")
    assert "Migration later (rename_agents) failed" in served.stderr
    assert deployment.query(AGENTS) == ["quokka", "wombat"]
