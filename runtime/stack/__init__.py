"""The local stack: Postgres and Temporal, installed on first use and run as child processes."""

from afterwit.runtime.stack.errors import StackError
from afterwit.runtime.stack.postgres import local_postgres
from afterwit.runtime.stack.process import child_process
from afterwit.runtime.stack.temporal import LocalTemporal, local_temporal

__all__ = ["LocalTemporal", "StackError", "child_process", "local_postgres", "local_temporal"]
