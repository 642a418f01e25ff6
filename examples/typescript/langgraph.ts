import { GatewayClient, type LearningTool, learningTurn, type Turn } from "afterwit";
import { createAgent, createMiddleware, tool } from "langchain";

const client = new GatewayClient(process.env.AFTERWIT_URL ?? "http://127.0.0.1:8080", process.env.AFTERWIT_API_KEY);
const scope = { agent_id: "support", user_id: "ines" };
const task = process.argv[2] ?? "Refund order 4411";

const reportToolCalls = (turn: Turn) =>
  createMiddleware({
    name: "afterwit",
    async wrapToolCall(request, run) {
      const call = { name: request.toolCall.name, arguments: request.toolCall.args };
      try {
        const output = await run(request);
        turn.addToolCall({ ...call, result: "content" in output ? output.content : output });
        return output;
      } catch (error) {
        turn.addToolCall({ ...call, error });
        throw error;
      }
    },
  });

const reply = await learningTurn(client, { scope, task, sessionId: "chat-1", framework: "langgraph" }, async (turn) => {
  const tools: LearningTool<object>[] = Object.values(turn.tools);
  const graph = createAgent({
    model: "anthropic:claude-opus-5-5",
    systemPrompt: `You are a support agent for an online shop.\n\n${turn.instructions}`,
    tools: tools.map(({ name, description, parameters, execute }) =>
      tool(execute, { name, description, schema: parameters }),
    ),
    middleware: [reportToolCalls(turn)],
  });
  const { messages } = await graph.invoke({ messages: [{ role: "user", content: task }] });
  return { text: messages.at(-1)?.text ?? "" };
});

console.log(reply.text);
