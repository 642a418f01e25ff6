"""An agent on the plain Anthropic SDK that learns."""

import sys

from anthropic import Anthropic, beta_tool

from afterwit import SyncClient, SyncSelfLearning


def answer(learning: SyncSelfLearning, task: str) -> str:
    with learning.turn(task, user_id="ines", session_id="chat-1") as turn:
        runner = Anthropic().beta.messages.tool_runner(
            model="claude-sonnet-5-6",
            max_tokens=4000,
            system=f"You are a support agent.\n\n{turn.instructions}",
            tools=[beta_tool(tool) for tool in turn.tools],
            messages=[{"role": "user", "content": task}],
        )
        for message in runner:
            if text := "".join(block.text for block in message.content if block.type == "text"):
                turn.add_message("assistant", text)
            calls = {block.id: block for block in message.content if block.type == "tool_use"}
            for result in runner.generate_tool_call_response()["content"] if calls else ():
                call, ending = calls[result["tool_use_id"]], "error" if result.get("is_error") else "result"
                turn.add_tool_call(call.name, call.input, **{ending: result["content"]})
        return turn.messages[-1].content


if __name__ == "__main__":
    with SyncClient() as client:
        learning = SyncSelfLearning(client, "support", framework="anthropic", background=True)
        try:
            print(answer(learning, sys.argv[1]))
        finally:
            learning.flush()
