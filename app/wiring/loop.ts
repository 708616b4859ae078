import { join } from "node:path";
import { ARTIFACTS_FOLDER, Artifacts } from "../../agent/context/artifacts.ts";
import type { AgentOptions, LoopOptions } from "../../agent/options.ts";
import { SESSIONS_FOLDER } from "../../agent/sessions/find.ts";
import { builtFile } from "../../base/installation.ts";
import type { Store } from "../../generations/store/store.ts";
import type { Project } from "../project/project.ts";

/** Those of the loop's options that the user's settings can hold. */
export type LoopSettings = Omit<LoopOptions, "tools" | "resume" | "continue">;

export const LOOP_SETTINGS: Record<keyof LoopSettings, object> = {
  fallbackModel: { type: "string" },
  compactThreshold: { type: "number", exclusiveMinimum: 0, maximum: 1 },
  maxTurns: { type: "integer", minimum: 1 },
  maxRetries: { type: "integer", minimum: 0 },
  rateLimitWaitMs: { type: "integer", minimum: 0, maximum: 86_400_000 },
};

export type Loop = LoopOptions &
  Pick<AgentOptions, "ask" | "sessions" | "cwd" | "pdfReader" | "resolveAttachment"> & { artifacts: Artifacts };

/** The loop's options, and where it keeps things. What was given comes first, then the settings in order. */
export function loopOf(
  given: LoopOptions & Pick<AgentOptions, "ask" | "resolveAttachment">,
  settings: LoopSettings[],
  project: Project,
  store: Store,
): Loop {
  const first = <Key extends keyof LoopSettings>(key: Key): LoopSettings[Key] =>
    [given, ...settings].find((source) => source[key] !== undefined)?.[key];
  return {
    tools: given.tools,
    resume: given.resume,
    continue: given.continue,
    ask: given.ask,
    cwd: project.cwd,
    pdfReader: builtFile("pdf-reader.js"),
    resolveAttachment: given.resolveAttachment,
    fallbackModel: first("fallbackModel"),
    compactThreshold: first("compactThreshold"),
    maxTurns: first("maxTurns"),
    maxRetries: first("maxRetries"),
    rateLimitWaitMs: first("rateLimitWaitMs"),
    artifacts: new Artifacts(join(project.state, ARTIFACTS_FOLDER)),
    sessions: {
      folder: join(project.state, SESSIONS_FOLDER),
      cwd: project.cwd,
      tryLock: (name) => store.locks.tryTake(name),
    },
  };
}
