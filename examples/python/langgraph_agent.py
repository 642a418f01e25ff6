"""A LangGraph agent that learns. Needs langchain and langchain-anthropic."""

import asyncio
import sys

from langchain.agents import create_agent
from langchain.messages import AIMessage, ToolMessage

from afterwit import GatewayClient, SelfLearning


async def answer(learning: SelfLearning, task: str) -> str:
    async with learning.turn(task, user_id="ines", session_id="chat-1") as turn:
        graph = create_agent(
            "anthropic:claude-sonnet-5-6",
            tools=turn.tools,
            system_prompt=f"You are a support agent.\n\n{turn.instructions}",
        )
        arguments = {}
        # Step by step, so that a run that fails is recorded as far as it got.
        async for update in graph.astream({"messages": [("user", task)]}, stream_mode="updates"):
            for message in (message for step in update.values() for message in step["messages"]):
                if isinstance(message, ToolMessage):
                    ending = "error" if message.status == "error" else "result"
                    turn.add_tool_call(
                        message.name, arguments[message.tool_call_id], **{ending: message.text}
                    )
                elif isinstance(message, AIMessage):
                    arguments |= {call["id"]: call["args"] for call in message.tool_calls}
                    if message.text:
                        turn.add_message("assistant", message.text)
        return turn.messages[-1].content


async def main(task: str) -> None:
    async with GatewayClient() as client:
        print(await answer(SelfLearning(client, "support", framework="langgraph"), task))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
