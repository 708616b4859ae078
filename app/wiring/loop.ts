import { join } from "node:path";
import { ARTIFACTS_FOLDER, Artifacts } from "../../agent/context/artifacts.ts";
import type { AgentOptions, LoopOptions } from "../../agent/options.ts";
import { SESSIONS_FOLDER } from "../../agent/sessions/find.ts";
import { builtFile } from "../../base/installation.ts";
import type { LoopSettings } from "../settings.ts";
import type { Parts } from "./parts.ts";

export type Loop = LoopOptions &
  Pick<AgentOptions, "ask" | "sessions" | "cwd" | "pdfReader" | "resolveAttachment"> & { artifacts: Artifacts };

/** The loop's options, and where it keeps things. An option comes first, then the project's setting, then the user's. */
export function loopOptions({ options: given, projectSettings, settings, project, store }: Parts): Loop {
  const sources: LoopSettings[] = [given, projectSettings, settings];
  const first = <Key extends keyof LoopSettings>(key: Key): LoopSettings[Key] =>
    sources.find((source) => source[key] !== undefined)?.[key];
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
