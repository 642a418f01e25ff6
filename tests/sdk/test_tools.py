import httpx
import pytest

from afterwit import GatewayError, make_tools
from tests.sdk.scripted import ScriptedServer


async def test_only_a_skill_that_exists_counts_as_loaded():
    loaded = []
    skill_view, _ = make_tools(ScriptedServer().client(), "bot", on_skill_loaded=loaded.append)
    assert await skill_view("refunds") == "# refunds"
    assert await skill_view("returns") == "There is no skill named 'returns'."
    assert loaded == ["refunds"]


async def test_a_memory_goes_to_the_bound_agent_and_user():
    server = ScriptedServer()
    _, remember = make_tools(server.client(), "bot", "ines")
    assert await remember("Likes tea", "preference") == "Saved."
    [memory] = server.bodies("/v1/memories")
    assert (memory["scope"], memory["kind"]) == ({"agent_id": "bot", "user_id": "ines"}, "preference")


async def test_the_model_is_told_how_to_fix_its_arguments():
    server = ScriptedServer()
    _, remember = make_tools(server.client(), "bot")
    assert "'fact', 'preference' or 'lesson'" in await remember("Likes tea", kind="note")
    assert await remember(" ") == "Not saved. content: must not be blank"
    assert server.requests == []


async def test_the_clients_errors_are_raised():
    skill_view, _ = make_tools(ScriptedServer(httpx.Response(401)).client(), "bot")
    with pytest.raises(GatewayError, match="401"):
        await skill_view("refunds")
