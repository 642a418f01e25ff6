"""The life of both servers: sharing them, stopping them and starting again after a crash."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from temporalio.client import Client

from afterwit.runtime.stack import local_postgres, local_temporal, postgres, temporal
from tests.runtime.stack.support import (
    ORDINARY_USER,
    child_named,
    descendants,
    is_alive,
    kill,
    only_as_root,
    python_running,
    sql,
    wait_until,
    wait_until_gone,
)

OWNER = """
import os, sys
from pathlib import Path
from afterwit.runtime.stack import local_postgres, local_temporal, temporal
temporal.USUAL_PORTS = (0, 0)
home, cache = map(Path, sys.argv[1:3])
for user in sys.argv[3:]:
    os.setuid(int(user))
with local_temporal(home, cache) as running, local_postgres(home, cache) as url:
    print(url, running.address)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _programs_are_installed(cache):
    postgres.PROGRAMS.installed_in(cache)
    temporal.PROGRAMS.installed_in(cache)


@contextmanager
def both(home, cache):
    with local_postgres(home, cache) as url, local_temporal(home, cache) as running:
        yield url, running.address


async def write(url, address):
    sql(url, "CREATE TABLE kept AS SELECT 7")
    await (await Client.connect(address)).start_workflow("Kept", id="kept", task_queue="queue")


async def assert_kept(url, address):
    assert sql(url, "TABLE kept") == 7
    workflow = (await Client.connect(address)).get_workflow_handle("kept")
    assert (await workflow.describe()).workflow_type == "Kept"


async def test_a_second_process_attaches_and_only_the_owner_stops_the_servers(tmp_path, cache):
    with python_running(OWNER, tmp_path, cache) as owner:
        endpoints = tuple(owner.stdout.readline().split())
        started = descendants(owner.pid)
        with both(tmp_path, cache) as attached:
            assert attached == endpoints
            await write(*attached)
        await assert_kept(*endpoints)
    assert owner.returncode == 0
    assert not any(map(is_alive, started))


async def test_simultaneous_first_starts_from_passing_threads_share_one_server(tmp_path, cache):
    contexts = [both(tmp_path, cache) for _ in range(3)]
    with ThreadPoolExecutor(len(contexts)) as threads:
        endpoints = list(threads.map(lambda context: context.__enter__(), contexts))
    try:
        assert len(set(endpoints)) == 1
        await write(*endpoints[0])
        await assert_kept(*endpoints[-1])
    finally:
        await asyncio.gather(*(asyncio.to_thread(each.__exit__, None, None, None) for each in contexts))


def the_parent(owner):
    return [owner]


def the_whole_tree(owner):
    return [owner, *descendants(owner.pid)]


def the_servers(owner):
    return [child_named(name, owner.pid) for name in ("postgres", "temporal")]


def all_but_the_servers(owner):
    return [owner, *set(owner.children()) - set(the_servers(owner))]


@pytest.mark.parametrize("victims", [the_parent, the_whole_tree, all_but_the_servers])
async def test_it_starts_again_with_its_data_after_a_kill(tmp_path, cache, victims):
    with python_running(OWNER, tmp_path, cache) as owner:
        await write(*owner.stdout.readline().split())
        old_servers = the_servers(psutil.Process(owner.pid))
        started = descendants(owner.pid)
        kill(victims(psutil.Process(owner.pid)))
        with both(tmp_path, cache) as endpoints:
            assert not any(map(is_alive, old_servers))
            await assert_kept(*endpoints)
    wait_until_gone(started)


async def test_when_the_owner_leaves_a_process_that_attached_takes_over(tmp_path, cache, caplog):
    with python_running(OWNER, tmp_path, cache) as owner:
        await write(*owner.stdout.readline().split())
        with both(tmp_path, cache) as endpoints:
            owner.stdin.close()
            wait_until(lambda: caplog.text.count("was started again") == 2)
            await assert_kept(*endpoints)


def test_a_stale_pid_that_now_belongs_to_another_process_does_not_block_postgres(tmp_path, cache):
    data = tmp_path / "postgres/data"
    with local_postgres(tmp_path, cache):
        locks = {file: file.read_text() for file in (data / "postmaster.pid", data / ".s.PGSQL.5432.lock")}
    with local_postgres(tmp_path / "other", cache):
        live_pid = (tmp_path / "other/postgres/owner.lock").read_text()
        for file, text in locks.items():
            file.write_text(live_pid + text.partition("\n")[2])
            os.chown(file, data.stat().st_uid, -1)
        with local_postgres(tmp_path, cache) as url:
            assert sql(url, "SELECT 1") == 1


@pytest.mark.parametrize("half_made", ["temporal/temporal.sqlite", "postgres/data.partial/PG_VERSION"])
async def test_an_interrupted_first_start_does_not_spoil_the_next(tmp_path, cache, half_made):
    with python_running(OWNER, tmp_path, cache) as owner:
        wait_until((tmp_path / half_made).exists)
        kill(the_whole_tree(psutil.Process(owner.pid)))
    with both(tmp_path, cache) as endpoints:
        await write(*endpoints)
        await assert_kept(*endpoints)


@only_as_root
async def test_it_works_as_an_ordinary_user(open_folder, cache):
    os.chown(open_folder, ORDINARY_USER.pw_uid, -1)
    with python_running(OWNER, open_folder / "home", cache, str(ORDINARY_USER.pw_uid)) as owner:
        endpoints = owner.stdout.readline().split()
        await write(*endpoints)
        await assert_kept(*endpoints)
        assert {process.uids().real for process in descendants(owner.pid)} == {ORDINARY_USER.pw_uid}
    assert owner.returncode == 0
