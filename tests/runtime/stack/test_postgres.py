import os
import pwd
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
import sqlalchemy

from afterwit.runtime.stack import StackError, local_postgres
from afterwit.runtime.stack.postgres import PROGRAMS
from tests.runtime.stack.support import ORDINARY_USER, only_as_root, sql


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def url(home, cache):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"PGDATA": "/elsewhere", "PGPORT": "1", "TZ": "Asia/Tokyo", "LANG": "xx"}.items():
            patch.setenv(name, value)
        with local_postgres(home, cache) as url:
            patch.undo()
            yield url


def test_it_is_durable_utf8_and_utc_with_no_tcp_whatever_the_environment_says(url):
    expected = {
        "fsync": "on",
        "synchronous_commit": "on",
        "server_encoding": "UTF8",
        "timezone": "UTC",
        "listen_addresses": "",
        "jit": "off",
        "max_connections": "200",
    }
    assert {name: sql(url, f"SHOW {name}") for name in expected} == expected
    assert sql(url, "SELECT current_database()") == "afterwit"
    assert sql(url, "SELECT lower('ÉΩЖ')") == "éωж"


def test_pgvector_is_available(url):
    sql(url, "CREATE EXTENSION vector")
    assert sql(url, "SELECT '[0,3]'::vector <-> '[4,0]'") == 5


def test_failed_statements_leave_no_text_in_the_log(url, home):
    sql(url, "CREATE TABLE notes AS SELECT 'confidential' AS body; CREATE UNIQUE INDEX ON notes (body)")
    for statement in ("INSERT INTO notes VALUES ('confidential')", "SELECT 'confidential'::int"):
        with pytest.raises(sqlalchemy.exc.DBAPIError, match="confidential"):
            sql(url, statement)
    log = (home / "postgres/server.log").read_text()
    assert "ready to accept connections" in log
    assert "confidential" not in log


def test_data_survives_a_restart_in_a_long_home_with_awkward_characters(tmp_path, cache):
    home = tmp_path / "it's a home, 100%: é?" / ("long " * 40) / ("longer" * 40)
    with local_postgres(home, cache) as url:
        sql(url, "CREATE TABLE kept AS SELECT 7")
    assert not Path(sqlalchemy.make_url(url).query["host"]).parent.exists()
    with local_postgres(home, cache) as url:
        assert sql(url, "TABLE kept") == 7


def test_a_start_that_fails_quotes_the_log(tmp_path, cache):
    with local_postgres(tmp_path, cache):
        pass
    (tmp_path / "postgres/data/postgresql.auto.conf").write_text("no_such_setting = 1\n")
    with pytest.raises(StackError, match="no_such_setting"), local_postgres(tmp_path, cache):
        pass


def test_a_home_that_is_a_file_is_named_in_the_error(tmp_path, cache):
    (tmp_path / "file").touch()
    with pytest.raises(StackError, match=r"file \(AFTERWIT_HOME\)"), local_postgres(tmp_path / "file", cache):
        pass


@only_as_root
def test_no_other_user_can_connect_even_in_an_open_home(open_folder, cache):
    with local_postgres(open_folder, cache) as url:
        psql = [PROGRAMS.installed_in(cache) / "psql", url.replace("+psycopg", ""), "-c", "SELECT 1"]
        assert subprocess.run(psql, capture_output=True).returncode == 0
        for user in (ORDINARY_USER.pw_name, "nobody"):
            assert b"Permission denied" in subprocess.run(psql, user=user, capture_output=True).stderr


@only_as_root
def test_under_root_it_runs_unprivileged_and_opens_no_folder_above_its_data(url, home):
    assert (home / "postgres/data/postmaster.pid").stat().st_uid == pwd.getpwnam("nobody").pw_uid
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (home, home.parent)} == {0o700}


@only_as_root
def test_a_home_that_root_has_copied_starts_with_its_data(tmp_path, cache):
    with local_postgres(tmp_path / "original", cache) as url:
        sql(url, "CREATE TABLE kept AS SELECT 7")
    shutil.copytree(tmp_path / "original", tmp_path / "copy")
    with local_postgres(tmp_path / "copy", cache) as url:
        assert sql(url, "TABLE kept") == 7


def private_cache_in(folder, cache):
    private = folder / "cache"
    private.mkdir(mode=0o700)
    (private / PROGRAMS.folder).symlink_to(PROGRAMS.installed_in(cache).parent)
    return private


@only_as_root
def test_a_private_cache_is_opened_for_passage_only(open_folder, cache):
    private = private_cache_in(open_folder, cache)
    umask = os.umask(0o077)
    try:
        with local_postgres(open_folder / "home", private) as url:
            assert sql(url, "SELECT 1") == 1
    finally:
        os.umask(umask)
    assert stat.S_IMODE(private.stat().st_mode) == 0o701


@only_as_root
def test_a_cache_beneath_a_private_folder_is_refused_with_advice(tmp_path, cache):
    private = private_cache_in(tmp_path, cache)
    with pytest.raises(StackError, match="Set AFTERWIT_CACHE"), local_postgres(tmp_path / "home", private):
        pass
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
