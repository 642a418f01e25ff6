import assert from "node:assert/strict";
import { test } from "node:test";
import { GatewayClient, GatewayError } from "afterwit";
import { call, client, clientOfStoppedServer, never, newScope, withStub } from "./support.js";

test("what is remembered is recalled, for that user alone", async () => {
  const scope = newScope();
  const ids = await client.remember(scope, "Ines wants invoices in euros.", "preference");
  const { memories } = await client.recall(scope, "invoices in which currency?");
  assert.deepEqual(
    memories.map(({ id, kind }) => [id, kind]),
    [[ids[0], "preference"]],
  );
  assert.deepEqual((await client.recall({ ...scope, user_id: "omar" }, "invoices in which currency?")).memories, []);
});

test("a run is recorded, found by its session and rated", async () => {
  const scope = newScope();
  const session = "a&b=c #ü+/";
  assert.equal(await client.latestEpisode(scope.agent_id, session), null);
  const { episode_id } = await client.record({ scope, session_id: session, task: "Deploy" });
  assert.equal(await client.latestEpisode(scope.agent_id, session), episode_id);
  await client.feedback(episode_id, 0, "Wrong region", "Use eu-west-1.");
  const { score, comment, correction } = (await call(`/v1/episodes/${episode_id}`)).feedback;
  assert.deepEqual([score, comment, correction], [0, "Wrong region", "Use eu-west-1."]);
});

test("equal runs are stored apart unless the caller gives them one key", async () => {
  const scope = newScope();
  const record = async (fields) => (await client.record({ scope, task: "Deploy", ...fields })).episode_id;
  assert.notEqual(await record(), await record());
  assert.equal(await record({ idempotency_key: "mine" }), await record({ idempotency_key: "mine" }));
});

test("a run is stored once when the reply to its upload is lost", async () => {
  const stored = [];
  const losingFirstReply = async ({ path, body }, attempt) => {
    stored.push(await call(path, body));
    return attempt > 1 && [200, stored.at(-1)];
  };
  const { episode_id } = await withStub(losingFirstReply, (url) =>
    new GatewayClient(url).record({ scope: newScope() }),
  );
  assert.deepEqual(
    stored.map((reply) => reply.episode_id),
    [episode_id, episode_id],
  );
});

test("a name that no skill has gives null, and never reaches another route", async () => {
  for (const name of ["missing", "", "..", "../../v1/memories?", "a/b", "\ud800"]) {
    assert.equal(await client.skillMarkdown("default", name), null);
  }
});

test("a query past the server's limit is cut, even through an emoji", async () => {
  assert.ok((await client.recall(newScope(), `a${"😀".repeat(110_000)}`)).recall_id);
});

test("a question about which nothing is known is answered without evidence", async () => {
  const { answer, evidence } = await client.ask(newScope(), "Which currency?");
  assert.ok(answer);
  assert.deepEqual(evidence, []);
});

test("a path prefix is kept", async () => {
  await withStub(
    () => [204],
    async (url, requests) => {
      await new GatewayClient(`${url}/learning/`).feedback("ep", 1);
      assert.equal(requests[0].path, "/learning/v1/feedback");
    },
  );
});

for (const [status, attempts] of [
  [429, 3],
  [503, 3],
  [401, 1],
  [404, 1],
  [302, 1],
]) {
  test(`status ${status} is thrown after ${attempts} attempt(s)`, async () => {
    await withStub(
      () => [status, "the reason", { location: "/elsewhere" }],
      async (url, requests) => {
        const message = `afterwit ${status}: the reason`;
        await assert.rejects(new GatewayClient(url).feedback("ep", 1), { name: "GatewayError", status, message });
        assert.equal(requests.length, attempts);
      },
    );
  });
}

test("a server that is silent or down is named in the error", async () => {
  const expected = /no answer from Afterwit at http:\/\/127.0.0.1/;
  await withStub(never, (url) => assert.rejects(new GatewayClient(url, null, 20).recall(newScope(), "Hi"), expected));
  await assert.rejects((await clientOfStoppedServer()).recall(newScope(), "Hi"), expected);
});

test("another server's reply is refused", async () => {
  for (const body of ["<h1>Please sign in</h1>", "{}", "null", ""]) {
    await withStub(
      () => [200, body],
      (url) => assert.rejects(new GatewayClient(url).recall(newScope(), "Hi"), /not what an Afterwit server sends/),
    );
  }
});

test("a bad setting is refused at once, without quoting a secret", () => {
  const url = "http://127.0.0.1:8080";
  for (const [setting, ...values] of [
    ["URL", undefined],
    ["URL", "127.0.0.1:8080"],
    ["URL", "http://me:secret@127.0.0.1"],
    ["key", url, "secret\nkey"],
    ["timeout", url, null, Number.NaN],
  ]) {
    const explains = (error) =>
      error instanceof GatewayError && error.message.includes(setting) && !/secret/.test(error.message);
    assert.throws(() => new GatewayClient(...values), explains);
  }
});
