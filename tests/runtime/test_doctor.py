import json
import socket
from unittest.mock import Mock

import pytest

from afterwit.runtime.doctor import checks, temporal
from afterwit.store.database import psycopg_url
from afterwit.store.migrations import migrate
from tests.api.issuer import AUDIENCE, running_issuer
from tests.runtime.support import PASSWORD, afterwit, execute, new_namespace, owned_database, refusal
from tests.scripted_model import API_KEY, ScriptedModel
from tests.server import eventually, free_port


@pytest.fixture
def doctor(tmp_path):
    """Gives the findings by name. Unless told otherwise it looks at a new home, with no embedder."""

    def examine(**environment):
        environment = {"AFTERWIT_HOME": tmp_path / "home", "AFTERWIT_EMBEDDINGS_MODEL": "none"} | environment
        result = afterwit("doctor", "--json", **environment)
        assert PASSWORD not in result.output
        findings = {finding["check"]: finding for finding in json.loads(result.stdout)}
        failures = [finding for finding in findings.values() if finding["status"] == "failed"]
        assert result.exit_code == bool(failures)
        assert all(failure["advice"] for failure in failures)
        return findings

    return examine


def having(status, findings):
    return {name for name, finding in findings.items() if finding["status"] == status}


def failure(finding):
    assert finding["status"] == "failed", finding
    return f"{finding['detail']} {finding['advice']}"


def test_a_running_service_passes_every_check_that_applies(doctor, server, monkeypatch):
    monkeypatch.setattr(checks, "ENOUGH_DISK_BYTES", 1)
    eventually(lambda: afterwit("worker", "--check", AFTERWIT_HOME=server.home).exit_code == 0)

    findings = doctor(AFTERWIT_HOME=server.home, AFTERWIT_EMBEDDINGS_MODEL="")

    assert (
        set(findings) - having("ok", findings)
        == having("skipped", findings)
        == {"language model", "OIDC issuer"}
    )


def test_a_worker_on_another_host_does_not_make_this_one_healthy(server, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    assert "No worker on elsewhere" in refusal("worker", "--check", AFTERWIT_HOME=server.home)


def test_before_a_first_start_it_says_what_to_run_and_makes_nothing(tmp_path):
    result = afterwit("doctor", AFTERWIT_HOME=tmp_path / "home", AFTERWIT_CACHE=tmp_path / "cache")

    assert result.exit_code == 1
    failed = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("failed")}
    assert failed >= {"Postgres", "Temporal", "embedder"}
    assert result.stdout.count("`afterwit serve`") == 3
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("model", ["", "other/model"])
def test_a_model_that_is_missing_or_half_fetched_is_not_downloaded(doctor, tmp_path, monkeypatch, model):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download := Mock())
    (tmp_path / "cache/models/other/model").mkdir(parents=True)

    findings = doctor(AFTERWIT_CACHE=tmp_path / "cache", AFTERWIT_EMBEDDINGS_MODEL=model)

    assert "tokenizer.json is missing" in failure(findings["embedder"])
    download.assert_not_called()


def test_a_bad_setting_is_named(doctor):
    findings = doctor(AFTERWIT_DATABASE_URL=f"postgresql://me:{PASSWORD}@127.0.0.1:port/afterwit")
    assert "AFTERWIT_DATABASE_URL" in failure(findings["settings"])


def test_services_that_are_down_are_named_and_what_needs_them_is_skipped(doctor):
    down = f"127.0.0.1:{free_port()}"

    findings = doctor(
        AFTERWIT_DATABASE_URL=f"postgresql://me:{PASSWORD}@{down}/afterwit",
        TEMPORAL_ADDRESS=down,
        TEMPORAL_API_KEY=PASSWORD,
        AFTERWIT_EMBEDDINGS_URL=f"http://me:{PASSWORD}@{down}",
        AFTERWIT_EMBEDDINGS_MODEL="remote",
        AFTERWIT_LLM_BASE_URL=f"http://{down}",
        ANTHROPIC_API_KEY=PASSWORD,
        AFTERWIT_OIDC_ISSUER=f"http://{down}",
        AFTERWIT_OIDC_AUDIENCE="afterwit",
    )

    assert having("failed", findings) == {"Postgres", "Temporal", "embedder", "language model", "OIDC issuer"}
    assert having("ok", findings) == {"settings"}


def test_a_temporal_that_never_answers_is_given_up_on(doctor, monkeypatch):
    monkeypatch.setattr(temporal, "_PATIENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        findings = doctor(TEMPORAL_ADDRESS=f"127.0.0.1:{silent.getsockname()[1]}")
    assert "No answer" in failure(findings["Temporal"])


def test_each_fault_of_a_database_is_found_and_none_is_repaired(doctor, server):
    with owned_database(server, pgvector=False) as (url, superusers_url):

        def finding(check, after=None):
            if after:
                execute(superusers_url, after)
            return doctor(AFTERWIT_DATABASE_URL=url)[check]

        assert "CREATE EXTENSION vector" in failure(finding("pgvector"))
        assert "afterwit migrate" in failure(finding("schema", "CREATE EXTENSION vector"))
        assert execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []
        migrate(url)
        assert finding("row-level security")["status"] == "ok"
        unforced = finding("row-level security", "ALTER TABLE memories NO FORCE ROW LEVEL SECURITY")
        assert "not in force on memories." in failure(unforced)
        bypassed = finding("row-level security", f"ALTER ROLE {psycopg_url(url).username} BYPASSRLS")
        assert "NOBYPASSRLS" in failure(bypassed)
        newer = finding("schema", "UPDATE alembic_version SET version_num = '9999'")
        assert "Upgrade Afterwit" in failure(newer)


def test_a_namespace_that_is_absent_or_has_never_had_a_worker_is_found(doctor, server):
    unused = new_namespace(server)

    assert "TEMPORAL_NAMESPACE" in failure(doctor(**unused | {"TEMPORAL_NAMESPACE": "absent"})["namespace"])
    assert "AfterwitTenant" in failure(doctor(**unused)["search attributes"])
    assert "No worker" in refusal("worker", "--check", **unused)


def test_the_language_model_is_asked_once_and_a_refused_key_is_reported(doctor):
    with ScriptedModel() as model:
        accepted = doctor(AFTERWIT_LLM_BASE_URL=model.url, ANTHROPIC_API_KEY=API_KEY)
        assert (len(model.requests), model.calls) == (1, [])
        refused = doctor(AFTERWIT_LLM_BASE_URL=model.url, ANTHROPIC_API_KEY=PASSWORD)

    assert "language model" in having("ok", accepted)
    assert "ANTHROPIC_API_KEY" in failure(refused["language model"])


def test_an_issuer_must_give_its_signing_keys(doctor):
    with running_issuer() as issuer:
        found = doctor(AFTERWIT_OIDC_ISSUER=issuer.url, AFTERWIT_OIDC_AUDIENCE=AUDIENCE)
        mistyped = doctor(AFTERWIT_OIDC_ISSUER=f"{issuer.url}/", AFTERWIT_OIDC_AUDIENCE=AUDIENCE)

    assert "OIDC issuer" in having("ok", found)
    assert "AFTERWIT_OIDC_ISSUER" in failure(mistyped["OIDC issuer"])


def test_a_home_that_is_no_folder_or_has_no_room_is_found(doctor, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert "AFTERWIT_HOME" in failure(doctor(AFTERWIT_HOME=tmp_path / "file/home")["disk"])

    monkeypatch.setattr(checks, "ENOUGH_DISK_BYTES", 2**70)
    assert "Free some space" in failure(doctor()["disk"])
