import { anthropic } from "@ai-sdk/anthropic";
import { GatewayClient, learningTurn } from "afterwit";
import { generateText, isStepCount } from "ai";

const client = new GatewayClient(process.env.AFTERWIT_URL ?? "http://127.0.0.1:8080", process.env.AFTERWIT_API_KEY);
const scope = { agent_id: "support", user_id: "ines" };
const task = process.argv[2] ?? "Refund order 4411";

const reply = await learningTurn(client, { scope, task, sessionId: "chat-1", framework: "vercel-ai" }, async (turn) => {
  const { text } = await generateText({
    model: anthropic("claude-opus-5-5"),
    instructions: `You are a support agent for an online shop.\n\n${turn.instructions}`,
    prompt: task,
    tools: turn.tools,
    stopWhen: isStepCount(10),
    onToolExecutionEnd: ({ toolCall, toolOutput }) =>
      turn.addToolCall({
        name: toolCall.toolName,
        arguments: toolCall.input,
        ...(toolOutput.type === "tool-error" ? { error: toolOutput.error } : { result: toolOutput.output }),
      }),
  });
  return { text };
});

console.log(reply.text);
