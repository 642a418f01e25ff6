import { type EpisodeIn, type RecallResponse, type ToolCall, toToolCall } from "../typescript/afterwit.ts";
import type { Speaker } from "./settings.ts";

const MAX_REPLIES = 39;
const MAX_RESULT_CHARS = 4000;

type Content = string | { type: string; text?: string }[];

interface HostMessage {
  role: string;
  timestamp: number;
  content?: Content;
  stopReason?: string;
  errorMessage?: string;
}

interface ToolOutput {
  content?: Content;
  details?: { loadedSkill?: string };
}

/** One message and all that the agent did about it, which may take several attempts on several models. */
export class Turn {
  readonly #startedAt = Date.now();
  readonly #replies = new Map<number, string>();
  readonly #toolCalls: ToolCall[] = [];
  readonly #skillsLoaded = new Set<string>();
  readonly #task: string;
  readonly #metadata: { agentId: string | undefined; runId: string };
  #endedAt = this.#startedAt;
  #recallId: string | null = null;
  #error: string | null = null;
  readonly speaker: Speaker;
  /** Another sender has written meanwhile, and OpenClaw may have steered their message into this turn. */
  isInterrupted = false;
  /** Asked for once, so that every attempt is served the same text. */
  readonly instructions: Promise<string>;

  constructor(
    speaker: Speaker,
    task: string,
    metadata: { agentId: string | undefined; runId: string },
    recall: Promise<RecallResponse | null>,
  ) {
    this.speaker = speaker;
    this.#task = task;
    this.#metadata = metadata;
    this.instructions = recall.then((recalled) => {
      this.#recallId = recalled?.recall_id ?? null;
      return recalled?.instructions ?? "";
    });
  }

  addToolCall(call: { toolName: string; params: unknown; result?: unknown; error?: string }): void {
    const output = call.result as ToolOutput | undefined;
    if (output?.details?.loadedSkill) this.#skillsLoaded.add(output.details.loadedSkill);
    const result = call.error ? null : output?.content ? textOf(output.content) : output;
    const made = toToolCall({ name: call.toolName, arguments: call.params, result, error: call.error });
    this.#toolCalls.push({ ...made, result: clipped(made.result), error: clipped(made.error) });
  }

  /** `messages` is the whole conversation. Compaction moves positions in it, so times tell what is new. */
  endAttempt({ messages, success, error }: { messages: unknown[]; success: boolean; error?: string }): void {
    const replies = (messages as HostMessage[]).filter(
      ({ role, timestamp }) => role === "assistant" && timestamp >= this.#startedAt,
    );
    for (const { timestamp, content, stopReason } of replies) {
      if (stopReason !== "error") this.#replies.set(timestamp, textOf(content));
    }
    // `success` is true when the model's provider refuses the request.
    this.#error = error ?? replies.at(-1)?.errorMessage ?? (success ? null : "The run was stopped.");
    this.#endedAt = Date.now();
  }

  fail(error: string): void {
    this.#error ??= error;
    this.#endedAt = Date.now();
  }

  episode(): EpisodeIn {
    const replies = [...this.#replies.values()].filter(Boolean).slice(-MAX_REPLIES);
    return {
      scope: this.speaker.scope,
      session_id: this.speaker.sessionId,
      // The importer gives a logged turn the same key.
      idempotency_key: `openclaw:${this.#metadata.runId}`,
      recall_id: this.#recallId,
      task: this.#task,
      messages: [{ role: "user", content: this.#task }, ...replies.map((content) => ({ role: "assistant", content }))],
      tool_calls: this.#toolCalls,
      skills_loaded: [...this.#skillsLoaded],
      outcome: this.#error ? "failure" : "unknown",
      error: this.#error,
      duration_ms: Math.max(0, this.#endedAt - this.#startedAt),
      framework: "openclaw",
      metadata: this.#metadata,
    };
  }
}

function textOf(content: Content = ""): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

function clipped(text: string | null | undefined): string | null {
  return text?.slice(0, MAX_RESULT_CHARS) ?? null;
}
