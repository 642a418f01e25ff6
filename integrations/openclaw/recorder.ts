import type { EpisodeIn } from "../typescript/afterwit.ts";
import type { Turn } from "./turn.ts";

const WAIT_FOR_RETRY_MS = 120_000;

interface Run {
  turn: Turn;
  /** Set between attempts. It records a run whose runtime never says that it is over. */
  timer?: NodeJS.Timeout | undefined;
  isOver?: boolean;
}

interface State {
  runs: Map<string, Run>;
  uploads: Set<Promise<unknown>>;
}

// OpenClaw loads a plugin's modules more than once, and sends one run's events to different copies.
const STATE = Symbol.for("afterwit.openclaw.recorder");
const shared = globalThis as { [STATE]?: State };
shared[STATE] ??= { runs: new Map(), uploads: new Set() };
const { runs, uploads } = shared[STATE];

/** Uploads each run once, when both its last attempt and the run itself have ended. */
export class Recorder {
  readonly #upload: (episode: EpisodeIn) => Promise<unknown>;

  /** `upload` must not reject. */
  constructor(upload: (episode: EpisodeIn) => Promise<unknown>) {
    this.#upload = upload;
  }

  turn(runId = ""): Turn | undefined {
    return runs.get(runId)?.turn;
  }

  /** Those of the session that are under way. */
  turnsIn(sessionKey: string | undefined): Turn[] {
    const underWay = [...runs.values()].filter((run) => !run.isOver && !run.timer);
    return underWay.map((run) => run.turn).filter((turn) => turn.speaker.sessionKey === sessionKey);
  }

  startAttempt(runId: string, newTurn: () => Turn): Turn {
    const run = runs.get(runId);
    clearTimeout(run?.timer);
    const turn = run?.turn ?? newTurn();
    runs.set(runId, { turn });
    return turn;
  }

  endAttempt(runId: string, attempt: Parameters<Turn["endAttempt"]>[0]): void {
    const run = runs.get(runId);
    if (!run) return;
    run.turn.endAttempt(attempt);
    if (run.isOver) this.#record(runId);
    else this.#recordLater(runId, run);
  }

  endRun(runId: string, error: string | null): void {
    const run = runs.get(runId);
    if (!run) return;
    run.isOver = true;
    if (error) run.turn.fail(error);
    if (error || run.timer) this.#record(runId);
    else this.#recordLater(runId, run);
  }

  async uploaded(): Promise<void> {
    await Promise.all(uploads);
  }

  async flush(): Promise<void> {
    for (const [runId, run] of runs) if (run.timer) this.#record(runId);
    await this.uploaded();
  }

  #recordLater(runId: string, run: Run): void {
    clearTimeout(run.timer);
    run.timer = setTimeout(() => this.#record(runId), WAIT_FOR_RETRY_MS).unref();
  }

  #record(runId: string): void {
    const run = runs.get(runId);
    if (!run) return;
    runs.delete(runId);
    clearTimeout(run.timer);
    const upload = this.#upload(run.turn.episode()).finally(() => uploads.delete(upload));
    uploads.add(upload);
  }
}
