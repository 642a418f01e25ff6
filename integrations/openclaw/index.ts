import { setTimeout as sleep } from "node:timers/promises";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { GatewayClient } from "../typescript/afterwit.ts";
import { Recorder } from "./recorder.ts";
import { readSettings, type Speaker, speakerOf } from "./settings.ts";
import { TOOL_NAMES, toolsFor } from "./tools.ts";
import { Turn } from "./turn.ts";

function register(api: OpenClawPluginApi): void {
  const settings = readSettings(api.pluginConfig);
  const client = new GatewayClient(settings.gatewayUrl, settings.apiKey, settings.timeoutMs);
  const recorder = new Recorder((episode) => client.record(episode).catch(warn("could not record the turn")));

  function warn(what: string) {
    return (error: unknown) => {
      api.logger.warn(`[afterwit] ${what}: ${error}`);
      return null;
    };
  }

  function recall({ scope, sessionId }: Speaker, task: string) {
    // The client's own limit is for each of its tries, and the user is waiting.
    const tooLate = sleep(settings.timeoutMs, null, { ref: false }).then(() => {
      throw new Error(`no answer in ${settings.timeoutMs} ms`);
    });
    return Promise.race([client.recall(scope, task, sessionId), tooLate]).catch(
      warn("could not recall; the turn runs without what was learned"),
    );
  }

  api.on("before_prompt_build", async (event, context) => {
    const { runId, agentId, trigger } = context;
    if (!runId || trigger === "heartbeat" || trigger === "memory") return;
    const speaker = speakerOf(context, settings);
    const task = event.currentUserMessage ?? event.prompt;
    const turn = recorder.startAttempt(runId, () => new Turn(speaker, task, { agentId, runId }, recall(speaker, task)));
    const instructions = await turn.instructions;
    // Not in the user's message: some runtimes keep that in a history which a group's next sender shares.
    return instructions ? { appendSystemContext: learnedContext(instructions) } : undefined;
  });

  api.on("message_received", (event, context) => {
    for (const turn of recorder.turnsIn(event.sessionKey ?? context.sessionKey)) {
      turn.isInterrupted ||= settings.perUserMemory && turn.speaker.senderId !== event.senderId;
    }
  });

  api.on("after_tool_call", (event, context) => recorder.turn(event.runId ?? context.runId)?.addToolCall(event));

  // This fires after every attempt, so a turn that falls back to another model has several.
  api.on("agent_end", (event, { runId = "" }) => recorder.endAttempt(runId, event));

  api.agent.events.registerAgentEventSubscription({
    id: "run-ended",
    streams: ["lifecycle"],
    handle({ runId, data }) {
      if (!data.executionSettled) return;
      recorder.endRun(runId, data.phase === "error" ? String(data.error ?? "The run failed.") : null);
    },
  });

  api.on("gateway_stop", () => recorder.flush());
  // A one-shot command exits once this returns.
  api.lifecycle.registerRuntimeLifecycle({ id: "uploads", dispose: () => recorder.uploaded() });

  api.registerTool(
    ({ sessionKey, messageChannel: channel, requesterSenderId: senderId }) =>
      toolsFor(speakerOf({ sessionKey, channel, senderId }, settings), client, recorder),
    { names: TOOL_NAMES },
  );
}

/** Any tag of this name in stored text is escaped, however it is spaced or cased. */
function learnedContext(instructions: string): string {
  const inert = instructions.replace(/<(?=[\s/\p{Cf}]*learned\P{L}?context)/giu, "&lt;");
  return `<learned-context>\n${inert}\n</learned-context>`;
}

export default { id: "afterwit", name: "Afterwit", register };
