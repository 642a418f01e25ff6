import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from tests.server import serving

settings.register_profile("afterwit", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("afterwit")

# The developer's own settings and model keys must not reach the product under test.
for name in list(os.environ):
    if name.startswith(("AFTERWIT_", "ANTHROPIC_", "TEMPORAL_")) and name != "AFTERWIT_CACHE":
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run in one process, as do all that share the server which has a model."""
    for item in items:
        group = "consulting" if item.path.parent.name == "consulting" else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def server():
    """One service for all the tests that only call it; each keeps to a tenant of its own."""
    with tempfile.TemporaryDirectory(prefix="afterwit-") as folder:
        Path(folder).chmod(0o711)
        with serving(Path(folder, "home")) as running:
            yield running


@pytest.fixture(scope="module")
def services(server):
    """The server's Postgres and Temporal, reached from this process as another replica would."""
    with open_services(Settings(home=server.home)) as opened:
        yield opened


@pytest.fixture
def tenant(server):
    made = server.new_tenant()
    with made.http:
        yield made


@pytest.fixture(scope="module")
def owner(server):
    """One tenant for all the tests of a module."""
    made = server.new_tenant()
    with made.http:
        yield made
