import tomllib

import pytest
import yaml

from afterwit.runtime.stack.postgres import SETTINGS as LOCAL_POSTGRES
from tests.deploy.compose import REPOSITORY, SECRETS, mounted_file, read_compose

OURS = ("api", "worker", "migrate")
JOBS = {"migrate", "temporal-schema", "temporal-namespace"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return read_compose(tmp_path_factory.mktemp("compose"), **SECRETS)


def before(services, name):
    direct = set(services[name].get("depends_on", ()))
    return direct.union(*(before(services, each) for each in direct))


@pytest.mark.parametrize("unset", SECRETS)
def test_no_password_has_a_default(tmp_path, unset):
    with pytest.raises(ValueError, match=f"{unset} is missing a value"):
        read_compose(tmp_path, **{name: value for name, value in SECRETS.items() if name != unset})


def test_each_secret_reaches_only_those_who_need_it(services):
    holders = {
        secret: {name for name, service in services.items() if value in str(service)}
        for secret, value in SECRETS.items()
    }
    assert holders == {
        "POSTGRES_PASSWORD": {"postgres"},
        "AFTERWIT_DB_PASSWORD": {"postgres", *OURS},
        "TEMPORAL_DB_PASSWORD": {"postgres", "temporal", "temporal-schema"},
        "AFTERWIT_BOOTSTRAP_ADMIN_KEY": {"api"},
    }


def test_only_the_api_is_published_beyond_loopback(services):
    published = {
        name: [port.get("host_ip") for port in each["ports"]]
        for name, each in services.items()
        if "ports" in each
    }
    assert published == {"api": [None], "temporal-ui": ["127.0.0.1"]}
    assert not any("network_mode" in service for service in services.values())


def test_all_but_the_jobs_restart_and_have_a_health_check(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == JOBS
    assert {name for name, service in services.items() if service.get("restart") != "unless-stopped"} == JOBS


def test_replicas_start_once_everything_that_they_need_is_done_or_healthy(services):
    assert before(services, "api") == before(services, "worker") == JOBS | {"postgres", "temporal"}
    assert "temporal-schema" in before(services, "temporal")
    for service in services.values():
        for name, wait in service.get("depends_on", {}).items():
            assert wait["condition"] == (
                "service_completed_successfully" if name in JOBS else "service_healthy"
            )


def test_temporal_is_the_production_server_on_postgres_with_tenants_taking_turns(services):
    temporal = services["temporal"]
    image, version = temporal["image"].split(":")
    assert (image, temporal["environment"]["DB"]) == ("temporalio/server", "postgres12")
    assert services["temporal-schema"]["image"] == f"temporalio/admin-tools:{version}"
    assert mounted_file(services["temporal-schema"], services["temporal-schema"]["command"][-1]).is_file()
    config = mounted_file(temporal, temporal["environment"]["DYNAMIC_CONFIG_FILE_PATH"])
    assert yaml.safe_load(config.read_text())["matching.enableFairness"] == [{"value": True}]
    assert services["temporal-namespace"]["environment"]["HISTORY_RETENTION"] == "30d"


def test_postgres_keeps_its_data_in_a_volume_and_users_text_out_of_its_log(services):
    postgres = services["postgres"]
    assert [each["target"] for each in postgres["volumes"] if each["type"] == "volume"] == [
        "/var/lib/postgresql"
    ]
    for name in ("log_min_messages", "log_min_error_statement", "log_error_verbosity"):
        assert f"--{name}={LOCAL_POSTGRES[name]}" in postgres["command"]


def test_replicas_scale_by_count_and_take_their_settings_from_their_own_file(tmp_path):
    (tmp_path / "afterwit.env").write_text("AFTERWIT_HOLDOUT_RATE=0.1\n")

    services = read_compose(tmp_path, **SECRETS, WORKER_REPLICAS="5", API_REPLICAS="2", API_PORTS="8080-8081")

    assert [services[name]["deploy"]["replicas"] for name in ("api", "worker")] == [2, 5]
    assert services["api"]["ports"][0]["published"] == "8080-8081"
    assert {services[name]["environment"]["AFTERWIT_HOLDOUT_RATE"] for name in OURS} == {"0.1"}


def test_our_containers_have_no_root_no_capabilities_and_no_disk(services):
    last_stage = (REPOSITORY / "Dockerfile").read_text().rpartition("\nFROM ")[2].splitlines()
    assert [line for line in last_stage if line.startswith("USER")] == ["USER 10001:10001"]
    for name in OURS:
        assert (services[name]["read_only"], services[name]["cap_drop"]) == (True, ["ALL"])
        assert not {"user", "volumes", "privileged"} & set(services[name])


def test_the_build_gets_the_packages_and_nothing_that_was_not_listed():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    rules = [line for line in (REPOSITORY / ".dockerignore").read_text().splitlines() if line[0] != "#"]
    admitted = {rule[1:] for rule in rules if rule[0] == "!"}

    assert rules[0] == "*"
    assert {name for name in admitted if not (REPOSITORY / name).is_file()} == set(
        project["tool"]["setuptools"]["package-dir"].values()
    )
