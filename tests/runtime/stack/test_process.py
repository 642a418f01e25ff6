import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from afterwit.runtime.stack import child_process
from tests.runtime.stack.support import descendants, python_running, started_since, wait_until_gone

POLITE = "trap 'echo goodbye; exit 3' TERM; echo ready; while :; do sleep 0.05; done"
STUBBORN = "trap '' TERM; sleep 600 & echo ready; wait"
PARENT = """
import os, signal, sys
from afterwit.runtime.stack import child_process
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
with child_process(["sh", "-c", sys.argv[1]], grace_seconds=float(sys.argv[2])) as child:
    os.write(1, b"ready\\n")
    sys.stdin.read()
print(child.returncode)
"""


def wait_for_parent_and_child(parent):
    assert [parent.stdout.readline(), parent.stdout.readline()] == ["ready\n", "ready\n"]


def test_a_child_ends_gracefully_with_its_context_and_leaves_nothing():
    before = descendants()
    with child_process(["sh", "-c", POLITE], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        started = started_since(before)
    assert child.returncode == 3
    wait_until_gone(started)


def test_a_child_that_will_not_end_is_killed_along_with_its_own_children():
    with child_process(["sh", "-c", STUBBORN], stdout=subprocess.PIPE, grace_seconds=0.1) as child:
        child.stdout.readline()
        (grandchild,) = descendants(child.pid)
    assert child.returncode == -signal.SIGKILL
    wait_until_gone([grandchild])


@pytest.mark.parametrize(
    ("script", "grace", "last_words"),
    [(POLITE, "5", "goodbye\n"), (STUBBORN, "0.2", "")],
    ids=["polite", "stubborn"],
)
def test_a_child_ends_by_itself_when_its_parent_is_killed(script, grace, last_words):
    with python_running(PARENT, script, grace) as parent:
        wait_for_parent_and_child(parent)
        started = descendants(parent.pid)
        parent.kill()
        wait_until_gone(started)
        assert parent.stdout.read() == last_words


def test_ctrl_c_reaches_only_the_parent():
    with python_running(PARENT, POLITE, "5") as parent:
        wait_for_parent_and_child(parent)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "interrupted\n"
        parent.stdin.close()
        assert parent.stdout.read() == "goodbye\n3\n"


def test_a_child_outlives_the_thread_that_started_it():
    context = child_process(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with ThreadPoolExecutor() as thread:
        child = thread.submit(context.__enter__).result()
    assert child.communicate(b"still here")[0] == b"still here"
    context.__exit__(None, None, None)


def test_a_child_gets_the_environment_that_it_is_given():
    argv = [sys.executable, "-c", "import os; print(os.environ['WORD'])"]
    with child_process(argv, env={"WORD": "given"}, stdout=subprocess.PIPE) as child:
        assert child.stdout.read() == b"given\n"


def test_a_missing_program_is_an_error_and_leaves_nothing(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(FileNotFoundError), child_process([tmp_path / "absent"]):
        pass
    assert set(psutil.Process().children()) <= before
