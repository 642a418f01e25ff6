import asyncio
import json

import pytest
from agent_framework import Agent, AgentSession, MiddlewareFailure, chat_middleware
from agent_framework.anthropic import AnthropicClient
from anthropic import AsyncAnthropic

from afterwit import GatewayClient, GatewayError, Outcome, Verification
from afterwit.adapters.maf import SelfLearningProvider
from tests.agent_model import (
    ANSWER,
    FACT,
    REFUSE,
    TASK,
    AgentModel,
    listening,
    only_episode,
    prepare_support,
    say,
    use,
)
from tests.server import free_port

either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
async def client(server, tenant):
    prepare_support(tenant)
    async with GatewayClient(server.url, tenant.key) as opened:
        yield opened


def provider(client, **options):
    return SelfLearningProvider(client, "support", **{"user_id": "ines"} | options)


async def run(learning, model, stream=False, session=None, **options):
    session = session or AgentSession(session_id="chat-1")
    with listening(model) as url:
        async with AsyncAnthropic(base_url=url, api_key="stand-in") as claude:
            chat = AnthropicClient(model="stand-in", anthropic_client=claude)
            agent = Agent(client=chat, context_providers=[learning], **options)
            try:
                if stream:
                    return "".join(
                        [each.text async for each in agent.run(TASK, session=session, stream=True)]
                    )
                return (await agent.run(TASK, session=session)).text
            finally:
                await learning.flush()


@either_way
async def test_the_model_sees_what_was_recalled_and_the_run_is_one_whole_episode(client, tenant, stream):
    model, session = (
        AgentModel(use("skill_view", name="invoices"), say(ANSWER)),
        AgentSession(session_id="chat-1"),
    )

    assert await run(provider(client), model, stream, session) == ANSWER

    episode = only_episode(tenant)
    (call,) = episode["tool_calls"]
    assert FACT in model.system
    assert (call["name"], call["arguments"]) == ("skill_view", {"name": "invoices"})
    assert "Attach the PDF." in call["result"]
    assert [each["content"] for each in episode["messages"]] == [TASK, ANSWER]
    assert (episode["outcome"], episode["skills_loaded"]) == ("unknown", ["invoices"])
    assert json.loads(json.dumps(session.state["afterwit"])) == {"last_episode_id": episode["id"]}


@either_way
async def test_a_run_that_fails_is_recorded_as_far_as_it_got(client, tenant, stream):
    def read_log() -> str:
        return "line " * 2000

    with pytest.raises(Exception, match="Scripted failure"):
        await run(provider(client), AgentModel(use("read_log"), REFUSE), stream, tools=[read_log])

    episode = only_episode(tenant)
    assert episode["outcome"] == "failure"
    assert "Scripted failure" in episode["error"]
    assert [(call["name"], len(call["result"])) for call in episode["tool_calls"]] == [("read_log", 4000)]


async def test_a_run_that_a_tool_ends_is_recorded(client, tenant):
    def refund() -> str:
        raise MiddlewareFailure("Not allowed")

    with pytest.raises(MiddlewareFailure):
        await run(provider(client), AgentModel(use("refund")), tools=[refund])

    assert "Not allowed" in only_episode(tenant)["error"]


async def test_a_call_that_the_agent_retries_is_no_failure(client, tenant):
    @chat_middleware
    async def retry(context, call_next):
        try:
            await call_next()
        except Exception:
            await asyncio.sleep(0)
            await call_next()

    await run(provider(client), AgentModel(REFUSE, say(ANSWER)), middleware=[retry])

    assert only_episode(tenant)["outcome"] == "unknown"


@pytest.mark.parametrize("key", ["afterwit_user_id", "myelinate_user_id"])
async def test_the_session_names_the_user_and_callbacks_give_the_verdict(client, tenant, key):
    model, session = AgentModel(say(ANSWER)), AgentSession(session_id="chat-1")
    session.state[key] = "ines"
    learning = provider(
        client,
        user_id="someone-else",
        add_tools=False,
        outcome_fn=lambda _: Outcome.success,
        verify_fn=lambda context: Verification(passed=True, details=context.response.text),
    )

    await run(learning, model, session=session)

    episode = only_episode(tenant)
    assert (episode["outcome"], episode["verification"]["details"]) == ("success", ANSWER)
    assert not model.requests[0].get("tools")


async def test_with_the_server_down_the_agent_runs_unless_it_fails_closed():
    async with GatewayClient(f"http://127.0.0.1:{free_port()}", "key", retries=0) as client:
        assert await run(provider(client), AgentModel(say(ANSWER))) == ANSWER
        with pytest.raises(GatewayError):
            await run(provider(client, fail_open=False), AgentModel(say(ANSWER)))
