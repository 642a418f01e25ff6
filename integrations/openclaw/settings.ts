import type { Scope } from "../typescript/afterwit.ts";

export interface Settings {
  gatewayUrl: string;
  apiKey: string | undefined;
  agentId: string;
  perUserMemory: boolean;
  timeoutMs: number;
}

/** OpenClaw has already checked `config` against the manifest's schema. */
export function readSettings(config: Partial<Settings> = {}): Settings {
  return {
    gatewayUrl: process.env.AFTERWIT_URL || "http://127.0.0.1:8080",
    apiKey: process.env.AFTERWIT_API_KEY,
    agentId: "openclaw",
    perUserMemory: true,
    timeoutMs: 4000,
    ...config,
  };
}

export interface Origin {
  sessionKey?: string | undefined;
  channel?: string | undefined;
  senderId?: string | undefined;
}

export interface Speaker {
  scope: Scope;
  sessionId: string;
  sessionKey: string;
  senderId: string | undefined;
}

/**
 * A sender's id is unique only on its channel. A turn with no sender belongs to its session, since a memory with no
 * user would reach everyone. Each sender has a session of their own, so no one rates or corrects another's turn.
 */
export function speakerOf(
  { sessionKey = "unknown", channel = "unknown", senderId }: Origin,
  settings: Settings,
): Speaker {
  const user = senderId ? `${channel}:${senderId}` : `session:${sessionKey}`;
  return {
    scope: { agent_id: settings.agentId, user_id: settings.perUserMemory ? user : null },
    sessionId: senderId ? `${sessionKey}#${user}` : sessionKey,
    sessionKey,
    senderId,
  };
}
