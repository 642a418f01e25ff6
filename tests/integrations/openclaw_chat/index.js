// Stands in for a chat network: hands a posted message to OpenClaw as a channel does, and answers with the replies.
import { appendFileSync } from "node:fs";
import { json } from "node:stream/consumers";

export default {
  id: "test-chat",
  register(api) {
    // Lets a test wait for a message to arrive without waiting for its reply.
    api.on("message_received", ({ content }) => appendFileSync(`${process.env.HOME}/received.log`, `${content}\n`));
    api.registerHttpRoute({
      path: "/chat",
      auth: "plugin",
      async handler(request, response) {
        const { text, sender, group, channel } = await json(request);
        const { finalizeInboundContext, dispatchReplyWithBufferedBlockDispatcher } = api.runtime.channel.reply;
        const replies = [];
        await dispatchReplyWithBufferedBlockDispatcher({
          cfg: api.config,
          ctx: finalizeInboundContext({
            Body: text,
            RawBody: text,
            From: `${channel}:group:${group}`,
            To: `${channel}:${group}`,
            SessionKey: `agent:main:${channel}:group:${group}`,
            ChatType: "group",
            Provider: channel,
            Surface: channel,
            SenderId: sender,
            SenderName: sender,
            MessageSid: crypto.randomUUID(),
            WasMentioned: true,
          }),
          dispatcherOptions: { deliver: async (reply) => replies.push(reply.text) },
        });
        response.end(JSON.stringify(replies));
        return true;
      },
    });
  },
};
