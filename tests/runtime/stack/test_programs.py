import logging
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from afterwit.runtime.stack import StackError
from afterwit.runtime.stack.temporal import PROGRAMS
from tests.runtime.stack.support import descendants, kill, python_running, wait_until

INSTALL = """
import pathlib, sys
from afterwit.runtime.stack.temporal import PROGRAMS
PROGRAMS.installed_in(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def go_offline(monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))

        def go_offline():
            for name in ("https_proxy", "HTTPS_PROXY"):
                monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}")
            for name in ("no_proxy", "NO_PROXY"):
                monkeypatch.delenv(name, raising=False)

        yield go_offline


def test_a_first_start_offline_says_that_it_needs_the_network(tmp_path, go_offline):
    go_offline()
    with pytest.raises(StackError, match="first start needs the network"):
        PROGRAMS.installed_in(tmp_path)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_installed_programs_need_no_network(cache, go_offline):
    installed = PROGRAMS.installed_in(cache)
    go_offline()
    assert PROGRAMS.installed_in(cache) == installed


@pytest.mark.full
def test_after_an_interrupted_install_simultaneous_callers_install_once(tmp_path, caplog):
    with python_running(INSTALL, tmp_path) as first:
        wait_until(lambda: any(tmp_path.glob("*.partial/packages/*")))
        kill([psutil.Process(first.pid), *descendants(first.pid)])
    with caplog.at_level(logging.INFO, "afterwit"), ThreadPoolExecutor(2) as threads:
        (programs,) = set(threads.map(PROGRAMS.installed_in, [tmp_path] * 2))
    assert len(caplog.messages) == 1
    assert subprocess.check_output([programs / "temporal", "--version"]).startswith(b"temporal version")
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == [PROGRAMS.folder]
