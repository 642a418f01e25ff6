import threading

import pytest

from tests.api.support import everything_stored
from tests.consulting.support import chat, deciding, noting_each_task
from tests.otlp import Trace, send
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


def misattributed(tenant, said):
    """Records a run as Ann's, and gives the span that shows it to be Bob's."""
    trace = Trace()
    send(
        tenant,
        trace.agent(2, 1, "default", {"afterwit.outcome": "success"}),
        trace.chat(3, 2, said, "Noted."),
        trace.span(4, 2, {"user.id": "ann"}),
    )
    return trace.span(1, None, {"user.id": "bob"})


@pytest.mark.parametrize(
    "decide",
    [
        deciding(),
        deciding("supersede", ["locker"]),
        deciding("merge", ["locker"], "Has a locker. My locker code word is quillfern"),
    ],
)
def test_a_run_that_turns_out_to_be_another_users_takes_its_memories_with_it(tenant, model, decide):
    model.reflect, model.reconcile = noting_each_task, decide
    tenant.remember("Has a locker", "ann", valid_from="2020-01-01T00:00:00Z")
    root = misattributed(tenant, "My locker code word is quillfern")
    tenant.learn()
    assert "quillfern" in str(tenant.memories(user_id="ann"))

    send(tenant, root)

    assert "quillfern" not in tenant.http.get("/v1/admin/users/ann").text
    assert tenant.memories(user_id="ann") == ["Has a locker"]
    tenant.learn()
    assert "quillfern" in str(tenant.memories(user_id="bob"))


def test_a_memory_that_the_run_only_repeated_stays(tenant, model):
    model.reflect = noting_each_task
    tenant.remember("I have a tall locker", "ann")
    root = misattributed(tenant, "I have a tall locker")
    tenant.learn()

    send(tenant, root)

    assert tenant.memories(user_id="ann") == ["I have a tall locker"]
