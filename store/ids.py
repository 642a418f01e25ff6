import secrets
import time


def new_id(prefix: str) -> str:
    """An id that sorts by the time when it was made, so that lists can page by it."""
    return f"{prefix}_{time.time_ns():016x}{secrets.token_hex(8)}"


def is_older(one: str, other: str) -> bool:
    """Whether the first id was made before the second, whatever their prefixes."""
    return one.partition("_")[2] < other.partition("_")[2]
