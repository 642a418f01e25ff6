import type { AnyAgentTool } from "openclaw/plugin-sdk/plugin-entry";
import { type GatewayClient, learningTools } from "../typescript/afterwit.ts";
import type { Recorder } from "./recorder.ts";
import type { Speaker } from "./settings.ts";

export const TOOL_NAMES = ["skill_view", "remember", "rate_last_turn"];

interface Rating {
  score: number;
  comment?: string;
  correction?: string;
}

const RATE_LAST_TURN = {
  name: "rate_last_turn",
  description: "Pass on the user's verdict on your previous reply to them. Use it only when they give one.",
  parameters: {
    type: "object",
    properties: {
      score: { type: "number", minimum: 0, maximum: 1, description: "0 if it was wrong, 1 if it was right." },
      comment: { type: "string", description: "What the user said about it." },
      correction: { type: "string", description: "What to do next time, as an instruction." },
    },
    required: ["score"],
  },
};

const WHOSE_IS_IT = "Nothing was stored: two people have written during this turn. Try again in a later turn.";

export function toolsFor(speaker: Speaker, client: GatewayClient, recorder: Recorder): AnyAgentTool[] {
  const { scope, sessionId, sessionKey } = speaker;
  const { skill_view, remember } = learningTools(client, scope);

  async function viewSkill(input: { name: string }) {
    const details: { loadedSkill?: string } = {};
    const tools = learningTools(client, scope, (name) => {
      details.loadedSkill = name;
    });
    return answer(await tools.skill_view.execute(input), details);
  }

  async function rate({ score, comment, correction }: Rating) {
    try {
      await recorder.uploaded();
      const episodeId = await client.latestEpisode(scope.agent_id, sessionId);
      if (!episodeId) return answer("There is no earlier turn of this user's to rate.");
      await client.feedback(episodeId, score, comment, correction);
      return answer("Rated.");
    } catch (error) {
      return answer(`rate_last_turn did nothing: ${error}. Carry on without it.`);
    }
  }

  /** These tools act for whoever began the turn, which would file one person's words under another. */
  function unlessInterrupted<Input>(run: (input: Input) => Promise<ReturnType<typeof answer>>): typeof run {
    return async (input) =>
      recorder.turnsIn(sessionKey).some((turn) => turn.isInterrupted) ? answer(WHOSE_IS_IT) : run(input);
  }

  async function save(input: Parameters<typeof remember.execute>[0]) {
    return answer(await remember.execute(input));
  }

  return [
    hostTool(skill_view, viewSkill),
    hostTool(remember, unlessInterrupted(save)),
    hostTool(RATE_LAST_TURN, unlessInterrupted(rate)),
  ];
}

function answer(text: string, details = {}) {
  return { content: [{ type: "text" as const, text }], details };
}

function hostTool<Input>(
  { name, description, parameters }: { name: string; description: string; parameters: object },
  run: (input: Input) => Promise<ReturnType<typeof answer>>,
): AnyAgentTool {
  return { name, label: name, description, parameters, execute: (_callId, input) => run(input as Input) };
}
