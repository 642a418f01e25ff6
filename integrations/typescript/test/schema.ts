// Compiles only while the client's types match the server's. The test suite generates openapi.ts from a live server.

import type { AskOut, EpisodeIn, EpisodeOut, GatewayClient, RecallResponse } from "../afterwit.js";
import type { paths } from "./openapi.js";

type Json<Part> = Part extends { content: { "application/json": infer Body } } ? Body : never;
type Request<Path extends keyof paths> = paths[Path] extends { post: { requestBody: infer Part } } ? Json<Part> : never;
type Reply<Operation> = Operation extends { responses: infer By } ? Json<By[keyof By & (200 | 201 | 202)]> : never;
type Posted<Path extends keyof paths> = Reply<paths[Path]["post"]>;
type Arguments<Method extends keyof GatewayClient> = Parameters<GatewayClient[Method]>;
type Returned<Method extends keyof GatewayClient> = Awaited<ReturnType<GatewayClient[Method]>>;

/** With every field required, one that either side lacks is a mismatch. */
type Filled<T> = T extends object ? { [Field in keyof T]-?: Filled<T[Field]> } : T;
type Fits<Ours, Theirs> = [Ours] extends [Theirs] ? true : false;
type Same<Ours, Theirs> = Fits<[Filled<Ours>, Filled<Theirs>], [Filled<Theirs>, Filled<Ours>]>;
/** The server knows each field that we send, and needs no other. */
type Accepts<Path extends keyof paths, Ours> = Fits<[Ours, keyof Ours], [Request<Path>, keyof Request<Path>]>;

type Recall = Arguments<"recall">;
type Feedback = Arguments<"feedback">;
type Remember = Arguments<"remember">;
type Ask = Arguments<"ask">;
type Latest = paths["/v1/episodes/latest"]["get"];
type Markdown = paths["/v1/skills/{ref}/SKILL.md"]["get"];

export const recallRequest: Accepts<"/v1/recall", { scope: Recall[0]; query: Recall[1]; session_id: Recall[2] }> = true;
export const recallReply: Same<RecallResponse, Posted<"/v1/recall">> = true;
export const episodeRequest: Accepts<"/v1/episodes", EpisodeIn> = true;
export const episodeFields: Same<EpisodeIn, Request<"/v1/episodes">> = true;
export const episodeReply: Same<EpisodeOut, Posted<"/v1/episodes">> = true;
export const feedbackRequest: Accepts<
  "/v1/feedback",
  { episode_id: Feedback[0]; score: Feedback[1]; comment: Feedback[2]; correction: Feedback[3] }
> = true;
export const memoryRequest: Accepts<"/v1/memories", { scope: Remember[0]; content: Remember[1]; kind: Remember[2] }> =
  true;
export const memoryReply: Same<Returned<"remember">, Posted<"/v1/memories">["memory_ids"]> = true;
export const askRequest: Accepts<"/v1/ask", { scope: Ask[0]; question: Ask[1] }> = true;
export const askReply: Same<AskOut, Posted<"/v1/ask">> = true;
export const latestQuery: Same<{ agent_id: string; session_id: string }, Latest["parameters"]["query"]> = true;
export const latestReply: Same<Returned<"latestEpisode">, Reply<Latest>["episode_id"] | null> = true;
export const markdownQuery: Fits<"agent_id", keyof NonNullable<Markdown["parameters"]["query"]>> = true;
