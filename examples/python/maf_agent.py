"""A Microsoft Agent Framework agent that learns. Needs afterwit[maf] and agent-framework-anthropic."""

import asyncio
import sys

from agent_framework import Agent, AgentSession
from agent_framework.anthropic import AnthropicClient

from afterwit import GatewayClient
from afterwit.adapters.maf import SelfLearningProvider


async def main(task: str) -> None:
    async with GatewayClient() as client:
        learning = SelfLearningProvider(client, "support", user_id="ines")
        agent = Agent(
            client=AnthropicClient(model="claude-sonnet-5-6"),
            instructions="You are a support agent.",
            context_providers=[learning],
        )
        try:
            print((await agent.run(task, session=AgentSession(session_id="chat-1"))).text)
        finally:
            await learning.flush()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
