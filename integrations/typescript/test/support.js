import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { GatewayClient } from "afterwit";

const { AFTERWIT_URL: url, AFTERWIT_API_KEY: key } = process.env;
const authorization = `Bearer ${key}`;

export const client = new GatewayClient(url, key);
export const newScope = () => ({ agent_id: `agent-${crypto.randomUUID()}`, user_id: "ines" });

/** Calls the real server without the client. */
export async function call(path, body) {
  const request = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(url + path, {
    ...request,
    headers: { authorization, "content-type": "application/json" },
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Runs `use` with a server on loopback whose `respond` gives `[status, body]`, or nothing to drop the connection. */
export async function withStub(respond, use) {
  const requests = [];
  const server = createServer(async (incoming, outgoing) => {
    const request = { path: incoming.url, body: incoming.method === "POST" ? await json(incoming) : undefined };
    requests.push(request);
    const reply = await respond(request, requests.length);
    if (!reply) return incoming.socket.destroy();
    const [status, body = "", headers = {}] = reply;
    outgoing.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  try {
    return await use(`http://127.0.0.1:${server.address().port}`, requests);
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

export const never = () => new Promise(() => {});
export const clientOfStoppedServer = () => withStub(never, (stub) => new GatewayClient(stub));
