// What does the TypeScript client add to a recall over plain fetch? Needs Node 24 and a running server.
//
//     AFTERWIT_URL=... AFTERWIT_API_KEY=... node benchmarks/typescript_client.mts

import { GatewayClient, learningTurn } from "../integrations/typescript/afterwit.ts";

const WARM_UP = 200;
const ROUNDS = 1000;

const { AFTERWIT_URL: url = "http://127.0.0.1:8080", AFTERWIT_API_KEY: key } = process.env;
const client = new GatewayClient(url, key);
const scope = { agent_id: "typescript-benchmark", user_id: "ines" };
const query = "In which currency does Ines want her invoices?";
await client.remember(scope, "Ines wants her invoices in euros.");

async function plainFetch() {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const response = await fetch(`${url}/v1/recall`, { method: "POST", headers, body: JSON.stringify({ scope, query }) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function milliseconds(call: () => Promise<unknown>) {
  const started = performance.now();
  await call();
  return performance.now() - started;
}

function show(title: string, times: number[]) {
  const median = times.slice(WARM_UP).sort((a, b) => a - b)[(times.length - WARM_UP) >> 1];
  console.log(`${title}: ${median.toFixed(2)} ms`);
}

const plain: number[] = [];
const through: number[] = [];
const ways = [
  async () => plain.push(await milliseconds(plainFetch)),
  async () => through.push(await milliseconds(() => client.recall(scope, query))),
];
for (let round = 0; round < WARM_UP + ROUNDS; round++) {
  // Each goes first in turn, so that other load on the machine falls on both alike.
  for (const way of ways.reverse()) await way();
}
show("Plain fetch", plain);
show("GatewayClient.recall", through);
show(
  "Difference within a pair",
  through.map((time, round) => time - plain[round]),
);

const held: number[] = [];
for (let round = 0; round < 2 * WARM_UP; round++) {
  let answered = 0;
  const { episode } = await learningTurn(client, { scope, task: query }, () => {
    answered = performance.now();
    return { text: "In euros." };
  });
  held.push(performance.now() - answered);
  await episode;
}
show("From the agent's answer to learningTurn's return", held);
