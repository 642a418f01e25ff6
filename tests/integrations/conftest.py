import pytest

from tests.integrations.node import NODE_24, Node


@pytest.fixture(scope="session")
def node():
    return Node.installed(NODE_24)
