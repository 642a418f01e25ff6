import pytest

from afterwit.activities.learning import AgentRef
from afterwit.runtime.services import open_services
from afterwit.runtime.settings import Settings
from tests.workflows.support import Agent


@pytest.fixture(scope="module")
def services(server):
    with open_services(Settings(home=server.home)) as opened:
        yield opened


@pytest.fixture
async def agent(services, tenant):
    return Agent(services, await services.temporal(), AgentRef(tenant.id, "default"))
