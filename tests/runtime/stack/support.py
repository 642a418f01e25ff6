"""What the tests of the local stack share."""

import os
import pwd
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import sqlalchemy

only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
ORDINARY_USER = pwd.getpwnam("daemon")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def is_alive(process):
    """A process shows as a zombie once its first thread has ended, while the others still hold its files."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def wait_until_gone(processes):
    wait_until(lambda: not any(map(is_alive, processes)))


def kill(processes):
    """Kill them as if at one instant: none gets to react to another's death."""
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                act(process)
    wait_until_gone(processes)


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def started_since(earlier):
    """Our new children and theirs, without what a server that other tests share has started meanwhile."""
    children = set(psutil.Process().children()) - earlier
    return children.union(*(descendants(child.pid) for child in children))


def child_named(name, pid):
    (child,) = (each for each in psutil.Process(pid).children() if each.name() == name)
    return child


@contextmanager
def python_running(script, *arguments):
    """A parent process, in a session of its own, that can wait with `sys.stdin.read()` until we leave."""
    argv = [sys.executable, "-u", "-c", script, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, text=True, start_new_session=True, **pipes) as parent:
        yield parent


def sql(url, statement):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None
