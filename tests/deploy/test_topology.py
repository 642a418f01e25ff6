"""The compose file's own commands and variables, run as processes in place of containers.

Only names and ports are changed. Temporal's development server stands in for its production one.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import child_process, local_temporal, postgres, temporal
from tests.api.console.support import Browser
from tests.deploy.compose import REPOSITORY, SECRETS, mounted_file, read_compose
from tests.server import BOOTSTRAP_KEY, Server, Tenant, eventually, free_port
from tests.workflows.support import RULE, TASK

pytestmark = pytest.mark.full

CACHE = Settings().cache


class Host:
    def __init__(self, folder, temporal_address):
        self.folder, self.postgres_port = folder, str(free_port())
        self.services = read_compose(folder, **SECRETS | {"AFTERWIT_BOOTSTRAP_ADMIN_KEY": BOOTSTRAP_KEY})
        self.addresses = {
            "postgres:5432": f"127.0.0.1:{self.postgres_port}",
            "temporal:7233": temporal_address,
        }
        programs = [each.PROGRAMS.installed_in(CACHE) for each in (postgres, temporal)]
        self.image = {
            "PATH": os.pathsep.join(map(str, [Path(sys.executable).parent, *programs, os.defpath])),
            "HOME": str(folder / "empty"),
            "AFTERWIT_CACHE": str(CACHE),
            "AFTERWIT_HOME": str(folder / "home"),
            "PGPORT": self.postgres_port,
        }
        (folder / "empty").mkdir()

    def options(self, name):
        environment = self.services[name]["environment"]
        for theirs, ours in self.addresses.items():
            environment = {key: value.replace(theirs, ours) for key, value in environment.items()}
        return {"env": self.image | environment, "cwd": self.folder / "empty"}

    def run(self, name, *argv, **options):
        return subprocess.run(argv, capture_output=True, text=True, **self.options(name) | options)

    def output(self, name, *argv, **options):
        done = self.run(name, *argv, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def is_healthy(self, name, port=8080):
        kind, *argv = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(name, *with_port(argv, port)).returncode == 0

    @contextmanager
    def replica(self, name):
        port = free_port()
        log = self.folder / f"{name}-{port}.log"
        command = [word.replace("0.0.0.0", "127.0.0.1") for word in self.services[name]["command"]]
        with (
            log.open("w") as output,
            child_process(
                ["afterwit", *with_port(command, port)],
                stdout=output,
                stderr=output,
                grace_seconds=30,
                **self.options(name),
            ) as process,
        ):
            yield Server(f"http://127.0.0.1:{port}", self.folder / "home", process, log)

    @contextmanager
    def postgres(self):
        """Does what the image does on an empty volume."""
        service, data = self.services["postgres"], self.folder / "volume"
        account = (
            postgres._unprivileged_account(postgres.PROGRAMS.installed_in(CACHE)) if os.geteuid() == 0 else {}
        )
        data.mkdir(mode=0o700)
        postgres._hand_over(data, account)
        (self.folder / "password").write_text(SECRETS["POSTGRES_PASSWORD"])
        self.output(
            "postgres",
            *("initdb", data, "--username=postgres", "--auth=scram-sha-256", "--no-sync"),
            f"--pwfile={self.folder / 'password'}",
            *shlex.split(service["environment"]["POSTGRES_INITDB_ARGS"]),
            **account,
        )
        here = ["-D", data, "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
        command = [service["command"][0], *here, *service["command"][1:]]
        with child_process(command, stop_signal=signal.SIGINT, **self.options("postgres"), **account):
            eventually(lambda: self.is_healthy("postgres"))
            script = mounted_file(service, "/docker-entrypoint-initdb.d/afterwit.sql")
            superuser = self.url("postgres", "POSTGRES_PASSWORD", "postgres")
            self.output("postgres", "psql", "--set=ON_ERROR_STOP=1", f"--file={script}", superuser)
            yield

    def url(self, role, secret, database):
        return f"postgresql://{role}:{SECRETS[secret]}@127.0.0.1:{self.postgres_port}/{database}"

    def make_namespace(self):
        shell, script = (job := self.services["temporal-namespace"])["command"]
        self.output("temporal-namespace", shell, mounted_file(job, script))


def with_port(argv, port):
    return [word.replace("8080", str(port)) for word in argv]


@pytest.fixture(scope="module")
def host():
    with tempfile.TemporaryDirectory(prefix="afterwit-") as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        patch.setattr(temporal, "USUAL_PORTS", (0, 0))
        with (
            local_temporal(folder / "stack", CACHE) as running,
            (made := Host(folder, running.address)).postgres(),
        ):
            yield made


def test_each_role_needs_its_password_and_enters_only_its_own_databases(host):
    with psycopg.connect(host.url("temporal", "TEMPORAL_DB_PASSWORD", "temporal_visibility")) as connection:
        connection.execute("CREATE EXTENSION btree_gin")  # As Temporal's schema does.
        mighty = connection.execute("SELECT rolname FROM pg_roles WHERE rolsuper OR rolbypassrls").fetchall()
    assert mighty == [("postgres",)]
    for role, secret, database, reason in [
        ("afterwit", "TEMPORAL_DB_PASSWORD", "afterwit", "password"),
        ("afterwit", "AFTERWIT_DB_PASSWORD", "temporal", "permission denied"),
        ("temporal", "TEMPORAL_DB_PASSWORD", "afterwit", "permission denied"),
    ]:
        with pytest.raises(psycopg.OperationalError, match=reason):
            psycopg.connect(host.url(role, secret, database))


@pytest.mark.timeout(400)
def test_two_apis_and_two_workers_go_round_the_loop_and_outlive_one_of_each(host):
    host.output("migrate", "python", REPOSITORY / "deploy/fill_cache.py")
    for _ in ("a first start", "a later one"):
        host.make_namespace()
        host.output("migrate", "afterwit", *host.services["migrate"]["command"])
    assert not host.is_healthy("worker")
    assert not host.is_healthy("api", free_port())

    with ExitStack() as running:
        first, second, *workers = (
            running.enter_context(host.replica(name)) for name in ("api", "api", "worker", "worker")
        )
        for api in (first, second):
            eventually(api.is_ready)
            assert host.is_healthy("api", api.url.rpartition(":")[2])
        eventually(lambda: host.is_healthy("worker"))
        eventually(lambda: "2 polled" in host.run("api", "afterwit", "doctor").stdout)
        assert "keeps history for 30 days" in host.output("api", "afterwit", "doctor")

        writer = first.new_tenant()
        reader = Tenant(writer.id, writer.key, second.client(writer.key))
        assert RULE not in reader.recall(TASK)["instructions"]
        writer.record_failure(TASK, RULE)
        assert reader.learn()["learned"] == 1
        recalled = reader.recall(TASK)
        assert RULE in recalled["instructions"]
        writer.feedback(writer.record(TASK, recall_id=recalled["recall_id"]), 1)
        assert writer.learn()["learned"] == 2

        with Browser(first.url) as browser:
            browser.sign_in(writer.key)
            history = browser.open(f"{second.url}/console/overview").link("Workflow history")
        assert str(history).startswith("http://127.0.0.1:8233/namespaces/afterwit/workflows/learn%2F")

        for replica in (first, workers[0]):
            replica.process.terminate()
            assert replica.process.wait() == 0
        reader.record_failure("Cancel the order", "Confirm the order number first.")
        assert reader.learn()["learned"] == 3

        host.output("migrate", "afterwit", "backup", host.folder / "afterwit.dump")
    assert not (host.folder / "home").exists()
    assert list((host.folder / "empty").iterdir()) == []
