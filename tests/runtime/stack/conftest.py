import os
import shutil
import tempfile
from pathlib import Path

import pytest

from afterwit.home import default_cache
from afterwit.runtime.stack import temporal


@pytest.fixture(scope="session")
def cache():
    return Path(os.environ.get("AFTERWIT_CACHE") or default_cache())


@pytest.fixture
def open_folder():
    """A folder that every user may enter, unlike `tmp_path`."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _leave_the_usual_ports_to_the_developer(monkeypatch):
    monkeypatch.setattr(temporal, "USUAL_PORTS", (0, 0))
