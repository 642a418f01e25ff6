"""Looks at a home's local services without starting them."""

import fcntl
from pathlib import Path

from afterwit.runtime.stack.temporal import LOOPBACK


def is_running(home: Path, service: str) -> bool:
    """A server's processes hold this lock for as long as they live."""
    try:
        with (home / service / "running.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def local_temporal_address(home: Path) -> str:
    port, _ = (home / "temporal" / "ports").read_text().split()
    return f"{LOOPBACK}:{port}"
