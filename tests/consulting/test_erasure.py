import threading

import pytest

from tests.api.support import everything_stored
from tests.consulting.support import chat, deciding, noting_each_task
from tests.server import eventually

USER = "user-quokka"


@pytest.mark.parametrize(("question", "reply"), [("reflect", noting_each_task), ("reconcile", deciding())])
def test_a_reply_that_comes_after_the_erasure_writes_nothing(server, tenant, model, question, reply):
    erased = threading.Event()
    model.reflect = noting_each_task
    setattr(model, question, lambda data: erased.wait(60) and reply(data))
    tenant.remember("Has a locker", USER, kind="preference")
    chat(tenant, "My locker code word is quillfern", USER)
    tenant.post("/v1/agents/default/reflect")
    eventually(lambda: model.shown(question))

    tenant.http.delete(f"/v1/admin/users/{USER}").raise_for_status()
    erased.set()

    # An agent's next round with the model starts only once the last has ended.
    chat(tenant, "I need a standing desk", "omar")
    tenant.learn()
    stored = everything_stored(server, tenant)
    assert "standing desk" in tenant.memories()[0]
    assert "quillfern" not in stored
    assert USER not in stored
