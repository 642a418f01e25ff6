"""Where a local Afterwit keeps its files, so that the server and its clients agree."""

import os
from pathlib import Path

import platformdirs

KEY_FILE = "api-key"
URL_FILE = "url"


def _is_root() -> bool:
    # Postgres then runs as another user, who cannot enter root's home.
    return hasattr(os, "geteuid") and os.geteuid() == 0


def default_home() -> Path:
    """The folder for data, unless `AFTERWIT_HOME` names another."""
    return Path("/var/lib/afterwit") if _is_root() else platformdirs.user_data_path("afterwit")


def default_cache() -> Path:
    """The folder for downloaded programs and models, unless `AFTERWIT_CACHE` names another."""
    return Path("/var/cache/afterwit") if _is_root() else platformdirs.user_cache_path("afterwit")
