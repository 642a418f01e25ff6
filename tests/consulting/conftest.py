import pytest

from tests.consulting.support import Model, own_server, settings_for


@pytest.fixture(scope="session")
def shared_model():
    with Model() as model:
        yield model


@pytest.fixture(scope="session")
def server(shared_model):
    with own_server(**settings_for(shared_model)) as running:
        yield running


@pytest.fixture
def model(shared_model):
    shared_model.requests.clear()
    shared_model.problems.clear()
    yield shared_model
    assert shared_model.problems == []


@pytest.fixture
def tenant(tenant, model):
    """Its work is finished afterwards, so that none of it reaches the next test's model."""
    yield tenant
    model.reset()
    for agent in tenant.get("/v1/agents"):
        if any(agent["pending"].values()):
            tenant.learn(agent["agent_id"])
