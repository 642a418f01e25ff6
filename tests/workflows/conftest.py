import pytest

from afterwit.activities.base import AgentRef
from tests.workflows.support import Agent


@pytest.fixture
async def agent(services, tenant):
    return Agent(services, await services.temporal(), AgentRef(tenant.id, "default"))
