"""Child processes that never outlive their parent."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# Leads the child's process group. Its input ends only when the parent dies, however that happens.
# Linux's parent-death signal would not do: it fires when the starting *thread* ends.
_WATCHDOG = """
trap '' HUP INT TERM
read -r child
read -r _
kill -s "$1" "$child"
tenths=$2
while [ $((tenths -= 1)) -ge 0 ] && kill -0 "$child"; do sleep 0.1; done
kill -s KILL 0
"""


@contextmanager
def child_process(
    argv: Sequence[str | Path],
    *,
    stop_signal: signal.Signals = signal.SIGTERM,
    grace_seconds: float = 10,
    **popen_options: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program until the context ends or this process dies.

    It then gets `stop_signal`, and `grace_seconds` to end before its process group is killed. That group is
    its own, so Ctrl-C reaches only the parent. `env`, `cwd`, `stdout` and the like go to `subprocess.Popen`.
    """
    popen_options.setdefault("stdin", subprocess.DEVNULL)
    signal_name, tenths = stop_signal.name.removeprefix("SIG"), str(round(grace_seconds * 10))
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "afterwit-watchdog", signal_name, tenths],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as watchdog:
        assert watchdog.stdin is not None
        with subprocess.Popen(argv, process_group=watchdog.pid, **popen_options) as child:
            try:
                os.write(watchdog.stdin.fileno(), b"%d\n" % child.pid)
                yield child
            finally:
                try:
                    child.send_signal(stop_signal)
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(grace_seconds)
                finally:
                    # The watchdog is not yet reaped, so the group's id cannot be anyone else's.
                    with suppress(ProcessLookupError):
                        os.killpg(watchdog.pid, signal.SIGKILL)
                    child.kill()
