// Afterwit's client for Node 20+, Bun, Deno and edge runtimes. It imports nothing, so it can be copied as it is.
// SPDX-License-Identifier: MIT

export type Outcome = "success" | "failure" | "partial" | "unknown";
export type MemoryKind = "fact" | "preference" | "lesson";

export interface Scope {
  agent_id: string;
  user_id?: string | null;
}

export interface Explanation {
  parts: Record<string, number>;
  sources: string[];
}

export interface BulletRef {
  id: string;
  section: string;
  content: string;
}

export interface SkillRef {
  id: string;
  name: string;
  description: string;
  version: number;
  score: number;
  arm: "incumbent" | "candidate" | null;
  bullets: BulletRef[] | null;
  /** Some of its rules are not shown. */
  partial: boolean;
  explain: Explanation | null;
}

export interface MemoryRef {
  id: string;
  kind: MemoryKind;
  content: string;
  score: number;
  valid_from: string;
  explain: Explanation | null;
}

export interface RecallResponse {
  recall_id: string;
  /** Text for the system prompt. */
  instructions: string;
  skills: SkillRef[];
  skill_index: SkillRef[];
  memories: MemoryRef[];
  profile: string | null;
  holdout: boolean;
  degraded: boolean;
}

export interface Message {
  role: string;
  content: string;
}

export interface ToolCall {
  name: string;
  arguments?: Record<string, unknown> | string | null;
  result?: string | null;
  error?: string | null;
}

export interface Verification {
  passed: boolean;
  details?: string | null;
  source?: string;
}

export interface EpisodeIn {
  scope?: Scope;
  idempotency_key?: string | null;
  session_id?: string | null;
  recall_id?: string | null;
  task?: string | null;
  messages?: Message[];
  tool_calls?: ToolCall[];
  outcome?: Outcome;
  verification?: Verification | null;
  error?: string | null;
  duration_ms?: number | null;
  framework?: string | null;
  skills_loaded?: string[];
  metadata?: Record<string, unknown>;
  occurred_at?: string | null;
}

export interface EpisodeOut {
  episode_id: string;
  reflection_scheduled: boolean;
}

export interface MemoryIds {
  memory_ids: string[];
  /** Those of the ids that are held for review, and not recalled until they are approved. */
  pending?: string[];
  /** Those of the ids whose memory was already stored. */
  known?: string[];
}

export interface AskOut {
  answer: string;
  evidence: string[];
}

const RETRY_PAUSES_MS = [200, 400];
const MAX_QUERY_CHARS = 100_000;
const FAILED_RUN_WAIT_MS = 1000;

export class GatewayError extends Error {
  override name = "GatewayError";
  /** The HTTP status, if the server refused the request. */
  readonly status: number | undefined;

  constructor(message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, options);
    this.status = options.status;
  }
}

/** Throws `GatewayError`. Network errors, 429 and 5xx are tried twice more; `timeoutMs` bounds each attempt. */
export class GatewayClient {
  readonly #baseUrl: string;
  readonly #headers: Record<string, string> = { "Content-Type": "application/json" };
  readonly #timeoutMs: number;

  constructor(baseUrl: string, apiKey?: string | null, timeoutMs = 4000) {
    // Neither value is quoted, as fetch's own refusals would: both may hold a secret.
    this.#baseUrl = String(baseUrl).trim().replace(/\/+$/, "");
    if (!/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/i.test(this.#baseUrl)) {
      throw new GatewayError("Afterwit's URL must look like http://host:8080 or https://host/prefix");
    }
    const key = apiKey?.trim() ?? "";
    if (!/^[ -~]*$/.test(key)) {
      throw new GatewayError("Afterwit's API key holds a character that no key has; copy it again");
    }
    if (key) this.#headers.Authorization = `Bearer ${key}`;
    if (!(timeoutMs > 0 && timeoutMs < 2 ** 31)) {
      throw new GatewayError(`Afterwit's timeout must be a positive number of milliseconds, not ${timeoutMs}`);
    }
    this.#timeoutMs = Math.ceil(timeoutMs);
  }

  async recall(scope: Scope, query: string, sessionId?: string | null): Promise<RecallResponse> {
    const body = { scope, query: query.slice(0, MAX_QUERY_CHARS), session_id: sessionId };
    return readReply<RecallResponse>(await this.#send("/v1/recall", body), "instructions");
  }

  async record(episode: EpisodeIn): Promise<EpisodeOut> {
    // With a key, an upload that is retried after a lost reply is stored once.
    const body = { ...episode, idempotency_key: episode.idempotency_key || `ts:${crypto.randomUUID()}` };
    return readReply<EpisodeOut>(await this.#send("/v1/episodes", body), "episode_id");
  }

  /** Rate a run from 0 to 1. */
  async feedback(episodeId: string, score: number, comment?: string | null, correction?: string | null): Promise<void> {
    await this.#send("/v1/feedback", { episode_id: episodeId, score, comment, correction });
  }

  /** The id of a conversation's last run. */
  async latestEpisode(agentId: string, sessionId: string): Promise<string | null> {
    const reply = await this.#find("/v1/episodes/latest", { agent_id: agentId, session_id: sessionId });
    return reply === null ? null : readReply<{ episode_id: string }>(reply, "episode_id").episode_id;
  }

  /** Returns the memory's id, in a list. A repeat gives the id that it already has. */
  async remember(scope: Scope, content: string, kind: MemoryKind = "fact"): Promise<string[]> {
    return (await this.saveMemory(scope, content, kind)).memory_ids;
  }

  /** `remember`, with the server's whole reply. */
  async saveMemory(scope: Scope, content: string, kind: MemoryKind = "fact"): Promise<MemoryIds> {
    return readReply<MemoryIds>(await this.#send("/v1/memories", { scope, content, kind }), "memory_ids");
  }

  async skillMarkdown(agentId: string, name: string): Promise<string | null> {
    // No skill has another kind of name, and escaping would not stop fetch from resolving "..".
    if (!/^[\w-]{1,64}$/.test(name)) return null;
    return this.#find(`/v1/skills/${name}/SKILL.md`, { agent_id: agentId });
  }

  async ask(scope: Scope, question: string): Promise<AskOut> {
    return readReply<AskOut>(await this.#send("/v1/ask", { scope, question }), "answer");
  }

  async #find(path: string, query: Record<string, string>): Promise<string | null> {
    try {
      return await this.#send(`${path}?${new URLSearchParams(query)}`);
    } catch (error) {
      if (error instanceof GatewayError && error.status === 404) return null;
      throw error;
    }
  }

  async #send(path: string, body?: object): Promise<string> {
    const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
    for (const pause of RETRY_PAUSES_MS) {
      try {
        return await this.#sendOnce(path, request);
      } catch (error) {
        const { status } = error as GatewayError;
        if (status !== undefined && status !== 429 && status < 500) throw error;
      }
      await new Promise((resume) => setTimeout(resume, pause));
    }
    return this.#sendOnce(path, request);
  }

  async #sendOnce(path: string, request: RequestInit): Promise<string> {
    let response: Response;
    let text: string;
    try {
      response = await fetch(this.#baseUrl + path, {
        ...request,
        headers: this.#headers,
        redirect: "manual", // Following one would turn a POST into a GET.
        signal: AbortSignal.timeout(this.#timeoutMs),
      });
      text = await response.text();
    } catch (cause) {
      const reason = (cause as Error).cause ?? cause;
      throw new GatewayError(`no answer from Afterwit at ${this.#baseUrl} (${asText(reason)})`, { cause });
    }
    const { ok, status, statusText } = response;
    if (!ok) throw new GatewayError(`afterwit ${status}: ${text || statusText}`, { status });
    return text;
  }
}

/** `field` tells Afterwit's reply from that of something else at its URL, such as a sign-in page. */
function readReply<Reply>(text: string, field: keyof Reply): Reply {
  let cause: unknown;
  try {
    const reply = JSON.parse(text);
    if (field in reply) return reply;
  } catch (error) {
    cause = error;
  }
  throw new GatewayError(`the reply is not what an Afterwit server sends: ${text.slice(0, 200)}`, { cause });
}

/** A tool as the Vercel AI SDK and Mastra take it. Other frameworks take `parameters` and `execute`. */
export interface LearningTool<Input> {
  name: string;
  description: string;
  /** The input, as JSON Schema. */
  parameters: ObjectSchema;
  /** The same, as a Standard Schema (standardschema.dev). */
  inputSchema: StandardSchema<Input>;
  /** Never throws: a mistake or an outage comes back as text that the model can act on. */
  execute(input: Input): Promise<string>;
}

export type ObjectSchema = {
  type: "object";
  properties: Record<string, { type: "string"; description: string; enum?: string[] }>;
  required: string[];
};

export interface StandardSchema<Input> {
  "~standard": {
    version: 1;
    vendor: string;
    types?: { input: Input; output: Input };
    validate(value: unknown): { value: Input };
    jsonSchema: { input(): ObjectSchema; output(): ObjectSchema };
  };
}

export type LearningTools = {
  skill_view: LearningTool<{ name: string }>;
  remember: LearningTool<{ content: string; kind?: MemoryKind }>;
};

/** The `skill_view` and `remember` tools, bound to one agent and user. */
export function learningTools(
  client: GatewayClient,
  scope: Scope,
  onSkillLoaded?: (name: string) => void,
): LearningTools {
  return {
    skill_view: defineTool(
      "skill_view",
      'Read the full text of a skill listed under "Other learned skills".',
      {
        type: "object",
        properties: { name: { type: "string", description: "The skill's name, exactly as listed." } },
        required: ["name"],
      },
      async ({ name }) => {
        const markdown = await client.skillMarkdown(scope.agent_id, name);
        if (markdown === null) return `There is no skill named ${JSON.stringify(name)}.`;
        onSkillLoaded?.(name);
        return markdown;
      },
    ),
    remember: defineTool(
      "remember",
      "Save something that will still matter in later conversations.",
      {
        type: "object",
        properties: {
          content: { type: "string", description: "One statement that makes sense on its own." },
          kind: {
            type: "string",
            description: "A fact, a preference of the user's, or a lesson on how to do the job.",
            enum: ["fact", "preference", "lesson"],
          },
        },
        required: ["content"],
      },
      async ({ content, kind }) => {
        const { pending, known } = await client.saveMemory(scope, content, kind ?? undefined);
        if (pending?.length) return "Held for review. It will not be recalled until it is approved.";
        return known?.length ? "Already known." : "Saved.";
      },
    ),
  };
}

function defineTool<Input>(
  name: string,
  description: string,
  parameters: ObjectSchema,
  run: (input: Input) => Promise<string>,
): LearningTool<Input> {
  const copy = () => structuredClone(parameters); // Frameworks edit the schema that they are given.
  const validate = (value: unknown) => ({ value: value as Input }); // `execute` and the server do the checking.
  return {
    name,
    description,
    parameters,
    inputSchema: {
      "~standard": { version: 1, vendor: "afterwit", validate, jsonSchema: { input: copy, output: copy } },
    },
    async execute(input) {
      const missing = parameters.required.find((field) => typeof input?.[field as keyof Input] !== "string");
      if (missing) return `${name} did nothing: it needs "${missing}", as text.`;
      try {
        return await run(input);
      } catch (error) {
        if (error instanceof GatewayError && error.status === 422) return `${name} did nothing: ${error.message}`;
        warn(`${name} failed`, error);
        return `${name} is unavailable and did nothing. Carry on without it.`;
      }
    },
  };
}

export interface TurnOptions {
  scope: Scope;
  task: string;
  sessionId?: string | null;
  framework?: string;
  metadata?: Record<string, unknown>;
  /** Is given the upload, of a failed run too, on hosts that stop work once the reply is sent. */
  waitUntil?: (upload: Promise<unknown>) => void;
}

/** A tool call with any values, such as a tool's own result object. They are kept as JSON or text. */
export interface ToolUse {
  name: string;
  arguments?: unknown;
  result?: unknown;
  error?: unknown;
}

export interface Turn {
  /** Text for the system prompt; empty if nothing applies or the server is down. */
  instructions: string;
  tools: LearningTools;
  /** A call reported here is recorded even if the run then throws. */
  addToolCall(call: ToolUse): void;
}

export interface TurnResult {
  text: string;
  outcome?: Outcome;
  /** An objective check, such as a test run. It outranks `outcome`. */
  verification?: Verification;
  toolCalls?: ToolUse[];
}

/**
 * Recalls, calls `run`, and records what happened. The reply never waits for the upload. Only `run`'s errors are thrown.
 * `episode` resolves to the id for `feedback`, or to null if the turn could not be recorded.
 */
export async function learningTurn<Result extends TurnResult>(
  client: GatewayClient,
  { scope, task, sessionId = null, framework = "typescript", metadata = {}, waitUntil }: TurnOptions,
  run: (turn: Turn) => Result | Promise<Result>,
): Promise<Result & { episode: Promise<string | null> }> {
  const recalled = await client
    .recall(scope, task, sessionId)
    .catch((error) => warn("could not recall; the turn runs without what was learned", error));
  const skillsLoaded = new Set<string>();
  const toolCalls: ToolCall[] = [];
  const started = performance.now();

  async function upload(result: Partial<TurnResult>, error: string | null): Promise<string> {
    const reply = result.text ? [{ role: "assistant", content: asText(result.text) }] : [];
    const { episode_id } = await client.record({
      scope,
      session_id: sessionId,
      recall_id: recalled?.recall_id ?? null,
      task,
      messages: [{ role: "user", content: task }, ...reply],
      tool_calls: [...toolCalls, ...(result.toolCalls ?? []).map(toToolCall)],
      outcome: result.outcome ?? "unknown",
      verification: result.verification ?? null,
      error,
      duration_ms: Math.round(performance.now() - started),
      framework,
      skills_loaded: [...skillsLoaded],
      metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, asJson(value)])),
    });
    return episode_id;
  }

  function record(result: Partial<TurnResult>, error: string | null): Promise<string | null> {
    const episode = upload(result, error).catch((failure) => warn("could not record the turn", failure));
    waitUntil?.(episode);
    return episode;
  }

  let result: Result;
  try {
    result = await run({
      instructions: recalled?.instructions ?? "",
      tools: learningTools(client, scope, (name) => skillsLoaded.add(name)),
      addToolCall: (call) => void toolCalls.push(toToolCall(call)),
    });
  } catch (error) {
    const episode = record({ outcome: "failure" }, asText(error));
    // The error may end the process, and the upload with it.
    if (recalled && !waitUntil) await waitAtMost(FAILED_RUN_WAIT_MS, episode);
    throw error;
  }
  return { ...result, episode: record(result, null) };
}

/** A tool call in the form that `record` takes. */
export function toToolCall({ name, arguments: input, result, error }: ToolUse): ToolCall {
  const plain = asJson(input);
  const isObject = typeof plain === "object" && !Array.isArray(plain);
  return {
    name,
    arguments: isObject ? (plain as Record<string, unknown> | null) : asText(plain),
    result: result == null ? null : asText(result),
    error: error == null ? null : asText(error),
  };
}

/** A copy of `value` in JSON's types, with text for whatever has none. */
function asJson(value: unknown): unknown {
  const replace = (_: string, item: unknown) => {
    if (item instanceof Map || item instanceof Set) return [...item];
    return item instanceof Error || typeof item === "bigint" ? String(item) : item;
  };
  try {
    return JSON.parse(JSON.stringify(value, replace) ?? "null");
  } catch {
    return "[a value that JSON cannot hold, such as a cycle]";
  }
}

function asText(value: unknown): string {
  const plain = typeof value === "string" ? value : asJson(value);
  return typeof plain === "string" ? plain : JSON.stringify(plain);
}

function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resume) => {
    const timer = setTimeout(resume, ms);
    void work.then(() => {
      clearTimeout(timer);
      resume();
    });
  });
}

function warn(what: string, error: unknown): null {
  console.warn(`[afterwit] ${what}: ${asText(error)}`);
  return null;
}
