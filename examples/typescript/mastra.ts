import { anthropic } from "@ai-sdk/anthropic";
import { Agent } from "@mastra/core/agent";
import { GatewayClient, learningTurn } from "afterwit";

const client = new GatewayClient(process.env.AFTERWIT_URL ?? "http://127.0.0.1:8080", process.env.AFTERWIT_API_KEY);
const scope = { agent_id: "support", user_id: "ines" };
const task = process.argv[2] ?? "Refund order 4411";

const support = new Agent({
  id: "support",
  name: "Support",
  instructions: "You are a support agent for an online shop.",
  model: anthropic("claude-opus-5-5"),
});

const reply = await learningTurn(client, { scope, task, sessionId: "chat-1", framework: "mastra" }, async (turn) => {
  const { text } = await support.generate(task, {
    system: turn.instructions,
    toolsets: { afterwit: turn.tools },
    hooks: {
      afterToolCall: ({ toolName, input, output, error }) =>
        turn.addToolCall({ name: toolName, arguments: input, result: output, error }),
    },
  });
  return { text };
});

console.log(reply.text);
