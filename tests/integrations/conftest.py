import pytest

from tests.integrations.node import NODE_24, REPOSITORY, Node


@pytest.fixture(scope="session")
def node():
    return Node.installed(NODE_24)


@pytest.fixture(scope="session")
def client_project(node, tmp_path_factory):
    """A copy of the TypeScript client's folder, with its compiler and linter installed."""
    return node.install_copy(REPOSITORY / "integrations/typescript", tmp_path_factory.mktemp("client"))


@pytest.fixture(scope="session")
def client_tarball(node, client_project):
    """The TypeScript client as `npm pack` builds it, which includes `tsc`'s checks."""
    node.run("npm", "pack", cwd=client_project)
    [tarball] = client_project.glob("*.tgz")
    return tarball
